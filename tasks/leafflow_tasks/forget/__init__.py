"""Erasing images from a workspace for good: finding their traces, and destroying rows and pictures."""
