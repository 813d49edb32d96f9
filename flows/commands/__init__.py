"""One module per family of commands. Each reads its options, calls a flow or task, and prints."""
