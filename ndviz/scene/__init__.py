"""This package decides what to draw, and makes the pixels. `driver.py` is the place to start."""
