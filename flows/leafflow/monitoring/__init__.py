"""What a run shows while it works and afterwards: progress, artifacts and events."""
