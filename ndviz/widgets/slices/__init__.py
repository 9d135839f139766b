"""This package is the slice explorer. A `Viewer` makes its frames, and `Explorer` is the widget."""
