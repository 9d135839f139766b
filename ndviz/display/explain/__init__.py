"""The picture of a trace. It has a card for each step, the memory behind views, and any failure."""
