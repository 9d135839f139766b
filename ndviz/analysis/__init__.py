"""Numbers about arrays, with no markup."""
