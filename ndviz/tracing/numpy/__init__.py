"""Traces NumPy code: a tracer stands in for each array."""
