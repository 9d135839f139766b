"""The static picture of an array, or of a collection of them."""
