"""The public functions, and results that display themselves."""
