"""The plant on a herbarium sheet, and telling a sheet from a picture of leaves."""
