"""Preparations, by the name that a recipe gives under `preparation.method`."""

PREPARATIONS = {
    "crop": "leafcore.preparation.crop:Crop",
    "grey_square": "leafcore.preparation.grey_square:GreySquare",
}
