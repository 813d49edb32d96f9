"""The scale of an image, from a ruler in it or from an object of known size."""
