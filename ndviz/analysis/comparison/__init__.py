"""How two arrays differ, where, and why.

`verdict.py` is the place to start. It makes one pass over both arrays (`measure.py`), which gives
their `Differences`. If they differ, it looks for a reason: first for a single mistake
(`diagnosis.py`), then for rounding (`rounding.py`), and then for two mistakes at once or a mistake
under noise (`search.py`). A reason becomes a `Hint` only after `checks.py` has confirmed it on
every value. `keys.py` puts the verdicts of two collections together.
"""
