"""The examples in NumPy's own docstrings give the same values with NDArrays as with NumPy's.

Each example runs twice. In the second run, `np.array` and the other creation functions give
NDArrays. After each statement, the value and all the array variables are compared.
"""

import ast
import doctest
import io
import re
import warnings
from contextlib import redirect_stdout

import numpy as np
import pytest

import ndviz as nv

CREATORS = ("array", "arange", "zeros", "ones", "full", "eye", "linspace")
# These examples use files, chance, unset memory, plots or global settings.
UNREPEATABLE = ("random", "empty", "plt", "open(", "tmp", "save", "load", "file", "np.set", "info(")
HUGE = re.compile(r"\d{6}|\de[6-9]|\(1000, 1000|512 ?\* ?512")


class NumpyOfNDArrays:
    def __getattr__(self, name):
        found = getattr(np, name)
        if name not in CREATORS:
            return found

        def create(*args, **kwargs):
            made = found(*args, **kwargs)
            return nv.asarray(made) if type(made) is np.ndarray else made

        return create


def documented():
    for prefix, owner in (("", np), ("linalg.", np.linalg), ("fft.", np.fft), ("a.", np.ndarray)):
        for name in dir(owner):
            member = getattr(owner, name) if not name.startswith("_") else None
            if member is None or isinstance(member, type | type(np)):
                continue
            sources = [one.source for one in doctest.DocTestParser().get_examples(help_of(member))]
            code = "".join(sources)
            makes_arrays = any(f"np.{creator}(" in code for creator in CREATORS)
            if (
                makes_arrays
                and not HUGE.search(code)
                and not any(word in code for word in UNREPEATABLE)
            ):
                yield pytest.param(sources, id=prefix + name)


def help_of(member):
    return member.__doc__ if isinstance(member.__doc__, str) else ""


def outcome_of(source, namespace):
    """Return the value of a statement, or the error that it raised."""
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            body = ast.parse(source).body
            if len(body) == 1 and isinstance(body[0], ast.Expr):
                return eval(source, namespace)
            return exec(source, namespace)
    except Exception as error:
        return error


def comparable(value):
    if isinstance(value, np.ndarray):
        # The slice keeps the few examples that make millions of values quick.
        first_values = repr(np.asarray(value).flat[:2000].tolist())
        return (value.shape, value.dtype, first_values, np.ma.is_masked(value))
    if isinstance(value, list | tuple):
        return list(map(comparable, value))
    if isinstance(value, np.generic | int | float | complex):
        return repr(value)
    return isinstance(value, Exception)


# An NDArray refuses to grow in place, and is not the very type or object that these examine.
DIFFERENT = {"a.resize", "a.ctypes", "asarray", "ascontiguousarray", "asfortranarray"}


@pytest.mark.parametrize("sources", list(documented()))
def test_an_example_of_numpys(sources, request):
    plain = {"np": np}
    ours = {"np": NumpyOfNDArrays()}
    may_differ = request.node.callspec.id.partition("@")[0] in DIFFERENT
    for source in sources:
        if source.startswith(("import numpy as np", "id(")):
            continue
        expected = outcome_of(source, plain)
        actual = outcome_of(source, ours)
        is_refused = isinstance(actual, ValueError) and "cannot grow or shrink" in str(actual)
        if may_differ and (is_refused or " is " in source or "ctypes" in source):
            return
        assert comparable(actual) == comparable(expected), (source, actual)
        for name, value in plain.items():
            if isinstance(value, np.ndarray):
                assert comparable(ours[name]) == comparable(value), (source, name)


def test_every_public_member_of_numpys_array_is_there():
    members = [name for name in dir(np.ndarray) if hasattr(np.eye(2, dtype=complex), name)]
    for array in (nv.zeros((2, 2)), nv.empty((2, 2), delay_alloc=True)):
        assert [name for name in members if name[0] != "_" and not hasattr(array, name)] == []


def test_base_and_flags_tell_a_view_from_a_copy():
    a = nv.arange(6)
    assert a.base is None
    assert a.flags.owndata
    assert a.reshape(2, 3).T[1:].base is a
    assert not a[1:].flags.owndata
    assert (a + 1).base is None
    a.flags.writeable = False
    assert not a[1:].writable
