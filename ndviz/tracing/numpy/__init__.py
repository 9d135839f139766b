"""Traces NumPy code, by giving the function a tracer in place of each array."""
