"""What a type can hold, and what a cast does to values."""
