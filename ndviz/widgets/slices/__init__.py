"""The slice explorer. `Viewer` turns a `ViewState` into frames; the widget is its shell."""
