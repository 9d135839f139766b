"""What to draw, and then the pixels: a view becomes a raster."""
