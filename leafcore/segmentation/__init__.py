"""Segmenters, by the name that a recipe gives under `segmentation.method`."""

SEGMENTERS = {
    "fixed_threshold": "leafcore.segmentation.fixed_threshold:FixedThreshold",
    "histogram_valley": "leafcore.segmentation.histogram_valley:HistogramValley",
    "none": "leafcore.segmentation.whole_frame:WholeFrame",
    "plain": "leafcore.segmentation.plain.segmenter:PlainBackground",
    "sheet": "leafcore.segmentation.sheet.segmenter:HerbariumSheet",
}
