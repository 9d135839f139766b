"""The live explorers. Python decides; JavaScript paints and reports gestures."""
