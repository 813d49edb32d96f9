"""Pretrained networks: their files, the views of a plant that they are shown, and running them."""
