"""Descriptors, by the name that a recipe gives under `descriptors`. Each is imported on first use."""

DESCRIPTORS: dict[str, str] = {
}
