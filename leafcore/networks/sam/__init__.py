"""Segment Anything 2.1 (Ravi et al. 2024) in OpenVINO: the object at a point of a picture."""
