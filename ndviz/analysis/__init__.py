"""Computes numbers about arrays. Nothing here makes markup.

An analysis is a kernel: a function from one block of an array to a small value. Two such values
can be added, in either order, to describe both blocks. `Source.reduce` runs a kernel over all the
blocks. Many kernels exist twice: as a compiled loop (`fused.py`), and in terms of the array API,
which also runs on a GPU. `compiled.with_fallback` chooses between the two for each block.
"""
