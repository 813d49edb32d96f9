"""What the curator's pages ask of a workspace, answered quickly. Nothing here knows of HTTP."""
