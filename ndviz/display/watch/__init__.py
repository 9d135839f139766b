"""The report on a watched run: its verdict, its chart and its tree of modules."""
