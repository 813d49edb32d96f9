"""Descriptors, by the name that a recipe gives under `descriptors`. Each is imported on first use."""

DESCRIPTORS: dict[str, str] = {
    "blade_colour": "leafcore.descriptors.blade_colour:BladeColour",
    "outline_angles": "leafcore.descriptors.outline_angles:OutlineAngles",
    "centroid_radii": "leafcore.descriptors.centroid_radii:CentroidRadii",
    "colour_moments": "leafcore.descriptors.colour_moments:ColourMoments",
    "embedding": "leafcore.descriptors.embedding:Embedding",
    "gist": "leafcore.descriptors.gist:GIST",
    "glcm": "leafcore.descriptors.glcm:GLCM",
    "grey_moments": "leafcore.descriptors.grey_moments:GreyMoments",
    "hog": "leafcore.descriptors.hog:HOG",
    "hu_moments": "leafcore.descriptors.hu_moments:HuMoments",
    "lacunarity": "leafcore.descriptors.lacunarity:Lacunarity",
    "lbp": "leafcore.descriptors.lbp:LBP",
    "phog": "leafcore.descriptors.phog:PHOG",
    "polar_fourier": "leafcore.descriptors.polar_fourier:PolarFourier",
    "shape_ratios": "leafcore.descriptors.shape_ratios:ShapeRatios",
    "veins": "leafcore.descriptors.veins:Veins",
}
