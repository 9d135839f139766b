"""Small arrays that span several chunks."""

from hypothesis.extra.numpy import array_shapes

from ndviz.sources.adapters import as_source

SHAPES = array_shapes(max_dims=4, max_side=5)


def in_chunks(x):
    """A source that is read a few cells at a time."""
    source = as_source(x)
    source.chunks = (2,) * x.ndim
    return source
