"""The code to copy: on the user's own array, in the words of that array's library."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import Any

from ndviz.sources.adapters import is_instance
from ndviz.tracing.code import bracketed
from ndviz.tracing.numpy.arguments import is_array
from ndviz.widgets.shape.shortening import Steps
from ndviz.widgets.shape.torch_code import NoTorchCode, torch_code

_CONVERTERS = ("asnumpy", "toarray", "todense")
"""Methods of arrays that `np.asarray` refuses, or would wrap as one object."""


@dataclass(frozen=True, slots=True)
class Subject:
    """The array that is explored, as the user's code refers to it."""

    code: str
    library: str
    as_numpy: str
    """Code that gives the same values, for which NumPy's rules hold."""


def subject_of(x: Any, code: str) -> Subject:
    code = bracketed(code)
    if is_instance(x, "torch.Tensor"):
        return _tensor_subject(x, code)
    if is_instance(x, "jax.Array"):
        return Subject(code, "JAX", f"np.asarray({code})")
    if is_array(x):
        return Subject(code, "NumPy", code)
    if is_instance(x, "cupy.ndarray"):
        return Subject(code, "NumPy", f"{code}.get()")
    for method in _CONVERTERS:
        if hasattr(type(x), method):
            return Subject(code, "NumPy", f"{code}.{method}()")
    return Subject(code, "NumPy", f"np.asarray({code})")


def _tensor_subject(tensor: Any, code: str) -> Subject:
    if str(tensor.layout) != "torch.strided":
        code += ".to_dense()"
    convertible = code
    if tensor.is_floating_point() and tensor.element_size() < 4:
        convertible += ".float()"  # NumPy has no bfloat16 and no float8.
    return Subject(code, "PyTorch", f"{convertible}.numpy(force=True)")


def code_to_copy(tree: ast.expr, steps: Steps, subject: Subject) -> tuple[str, str]:
    """Return the name of the library that the code is written for, and the code."""
    if subject.library == "PyTorch":
        try:
            return "PyTorch", torch_code(tree, steps, subject.code)
        except NoTorchCode:
            pass  # NumPy's code on the tensor's values always works.
    if subject.library == "JAX" and not any(map(_jax_refuses, ast.walk(tree))):
        return "JAX", _renamed(tree, subject.code, "jnp")
    return "NumPy", _renamed(tree, subject.as_numpy, "np")


def _jax_refuses(node: ast.AST) -> bool:
    """JAX takes no list in place of an array, and has no memory order."""
    if isinstance(node, ast.List):
        return not all(_has_array(item) for item in node.elts)
    return isinstance(node, ast.Constant) and node.value in ("A", "K")


def _has_array(node: ast.AST) -> bool:
    return any(isinstance(part, ast.Name) and part.id != "np" for part in ast.walk(node))


def _renamed(tree: ast.expr, array: str, module: str) -> str:
    """Return the tree as code, with the user's names for the array and for the module."""
    tree = ast.parse(ast.unparse(tree), mode="eval").body
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):  # An expression has no other names than these two.
            node.id = module if node.id == "np" else array
    return ast.unparse(ast.parse(ast.unparse(tree)))
