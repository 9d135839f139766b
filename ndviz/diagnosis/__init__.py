"""Known mistakes. Each is one small rule from a failed call to its cause and its fixes."""
