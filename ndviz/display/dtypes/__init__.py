"""Cards of types and pictures of casts."""
