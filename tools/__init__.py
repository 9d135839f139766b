"""Builds the documentation. None of this ships with the package."""
