"""Answers for images, in this process for a few and on the cluster for many, and for whole plants."""
