"""Descriptors, by the name that a recipe gives under `descriptors`. Each is imported on first use."""

DESCRIPTORS: dict[str, str] = {
    "blade_colour": "leafcore.descriptors.blade_colour:BladeColour",
    "outline_angles": "leafcore.descriptors.outline_angles:OutlineAngles",
}
