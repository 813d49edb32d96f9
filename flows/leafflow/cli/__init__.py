"""The commands. Each reads its options, calls a flow or a task, and prints."""
