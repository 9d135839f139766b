"""The picture of a trace: a card for each step, a memory strip, and what went wrong."""
