"""Leaves on a plain background: which pixels are plant, which make one leaf, and each leaf in one piece."""
