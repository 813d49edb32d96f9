"""What follows from a mask: its outline, its blade laid flat, its geometry and its traits."""
