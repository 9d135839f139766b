"""Colour scales, number formats, layout, HTML and PNG."""
