"""Drawn scenes whose plants are known to the pixel, and the training of the segmenters' networks on them.

No photograph goes into a scene. Nothing here is installed, or imports the product.
"""
