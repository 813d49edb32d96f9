"""Batches of images to stored features. Ingest, train, identify and reproduce all use it."""
