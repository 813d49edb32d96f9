"""Listing a source, finding what is new in it, and bringing the catalogue up to date."""
