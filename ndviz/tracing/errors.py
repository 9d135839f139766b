"""The error for a cell map that is not known."""


class UntracedError(ValueError):
    """Which cells feed which is unknown: values left the trace, or a function has no rule.

    >>> import numpy as np
    >>> from ndviz.api.explain import explain
    >>> try:
    ...     explain(np.linalg.inv, np.eye(2)).sources((0, 0))
    ... except UntracedError as error:
    ...     print(error)
    the cell map is unknown: there is no rule for np.linalg.inv
    """
