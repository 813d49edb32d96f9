"""Preparations, by the name that a recipe gives under `preparation.method`."""

PREPARATIONS = {
    "crop": "leafcore.preparation.crop:Crop",
}
