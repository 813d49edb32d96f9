"""What a workspace holds: collections, the catalogue, features, answers and models, and their upkeep."""
