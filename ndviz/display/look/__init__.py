"""This package makes the static picture of an array, or the table of a collection of arrays."""
