"""This package turns a raster, a table or a graph into HTML and text."""
