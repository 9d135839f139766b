"""Runs a model, keeps a few figures of each step, and follows each NaN back to its birth."""
