"""What each image shows: folder names, tables, archives and corrections, and the labels to review."""
