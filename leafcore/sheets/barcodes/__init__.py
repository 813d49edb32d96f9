"""The barcodes on a sheet. Likely places are found on a small copy, and only those are decoded."""
