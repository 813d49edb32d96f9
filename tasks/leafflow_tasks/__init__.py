"""Units of work with I/O. Not a public import: start flows from the command line or a deployment."""
