"""A leaf on a plain background: the paper, what differs from it, and the pieces that make one leaf."""
