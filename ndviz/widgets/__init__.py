"""This package has the explorers. Python decides, and JavaScript paints and reports gestures."""
