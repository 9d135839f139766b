"""A reader for each file format. It is imported, with its library, only when it is needed."""
