"""How two arrays differ, where, and why."""
