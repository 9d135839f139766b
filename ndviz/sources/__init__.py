"""One way to read values, whichever library or file holds them."""
