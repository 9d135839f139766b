"""Runs a model, measures the result of each operation, and follows each NaN back to its source.

These words are used throughout the package:

- A *step* is one operation of the run, such as one `log`.
- A *birth* is the step that made a NaN or an infinity from values that had none.
- A *mask* is an infinity that was written on purpose. Any other birth is a *fault*.
- A *taint* says which births are behind one array.
- The *outcome* is what the run leaves behind: its result, gradients and changed weights.

`run.py` is the place to start. A watcher for each library reports its steps to the `Ledger`.
"""
