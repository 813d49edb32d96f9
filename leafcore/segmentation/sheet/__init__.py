"""The plant on a herbarium sheet: the paper, the fittings, and the pieces that are plant."""
