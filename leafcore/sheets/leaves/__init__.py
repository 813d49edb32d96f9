"""The whole, unobstructed blades of a mounted plant."""
