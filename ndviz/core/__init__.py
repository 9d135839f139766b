"""NDArray and the rules it follows: contexts, type flags, reshape codes, axis names."""
