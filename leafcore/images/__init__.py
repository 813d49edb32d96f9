"""From bytes to pixels, small operations on pixels, copies of one picture, and drawn leaves."""
