"""Records an expression step by step, and knows which cells feed which."""
