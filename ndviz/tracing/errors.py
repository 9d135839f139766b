"""The error for an element map that is not known."""


class UntracedError(ValueError):
    """It is not known which input elements were used to compute a result.

    `Explanation.sources` and `Explanation.targets` raise this rather than guess. It happens when
    values were taken out of the traced arrays, or when ndviz cannot follow an operation.

    Attributes
    ----------
    args : tuple of str
        The message, which gives the reason.

    Examples
    --------
    >>> import numpy as np
    >>> import ndviz as nv
    >>> try:
    ...     nv.explain(np.linalg.inv, np.eye(2)).sources((0, 0))
    ... except nv.UntracedError as error:
    ...     print(error)
    It is not known which elements were used, because ndviz cannot follow np.linalg.inv.
    """


def unknown_map_text(reason: str) -> str:
    """Return the sentence for an unknown map. `reason` is a clause, as in `Effect.reason`."""
    return f"It is not known which elements were used, because {reason}."


def no_rule_reason(operation: str, detail: str = "") -> str:
    """Return the reason for an operation that has no rule, or none for the form in `detail`."""
    return f"ndviz cannot follow {operation} {detail}".rstrip()
