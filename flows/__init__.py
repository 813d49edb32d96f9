"""Prefect flows and the command line. Not a public import."""
