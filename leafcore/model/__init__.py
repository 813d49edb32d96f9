"""A trained model, its answers, and its files."""
