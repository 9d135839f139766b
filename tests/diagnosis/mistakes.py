"""One example of each mistake that a rule recognises from the error and the user's line."""

# ruff: noqa: E501
import itertools
import math

import numpy as np

from ndviz.tracing.sites import named_source

_numbers = itertools.count()


def run(source):
    """Run code as a user's cell. Return its variables, and its error or None."""
    variables = {"np": np, "math": math, "v": np.array([1, 4, 7]), "A": np.arange(6).reshape(2, 3)}
    if "torch" in source or "nn." in source or "F." in source:
        exec("import torch; from torch import nn; import torch.nn.functional as F", variables)
    if "jax" in source or "jnp" in source:
        exec("import jax; import jax.numpy as jnp", variables)
    if "einops" in source:
        exec("import einops", variables)
    try:
        exec(compile(source, named_source(f"<cell {next(_numbers)}>", source), "exec"), variables)
    except Exception as error:
        return variables, error
    return variables, None


SCORES = "s = torch.zeros(2, 3)\n"
TRACKED = "w = torch.ones(3, requires_grad=True)\n"

# Each has the rule, the code, a part of the cause, and the first fix. If the rule offers no
# replacement for the line, the last item is a pair: a part of the code, and what mends it.
MISTAKES = [
    ("and_or_on_arrays", "r = v[(v > 2) and (v < 6)]", "write & for and", "r = v[(v > 2) & (v < 6)]"),
    ("and_or_on_arrays", "if v > 2 or v < 0: pass", "3 values", "if ((v > 2) | (v < 0)).all(): pass"),
    ("and_or_on_arrays", "r = v[v > 5 or not v > 3]", 'Python\'s "or"', "r = v[(v > 5) | ~(v > 3)]"),
    ("array_as_condition", "if v is not None and v > 1: pass", "3 values", "if v is not None and (v > 1).all(): pass"),
    ("array_as_condition", "r = [i for i in (1, 2) if v > i]", "3 values", "r = [i for i in (1, 2) if (v > i).all()]"),
    ("not_on_array", "m = v > 2\nr = v[not m]", "write ~", "r = v[~m]"),
    ("missing_brackets", "r = v[v > 2 & v < 6]", "began with 2 & v", "r = v[(v > 2) & (v < 6)]"),
    ("missing_brackets", "x = v / 2\nr = x > 1 | x < 0", "brackets", "r = (x > 1) | (x < 0)"),
    ("chained_comparison", "r = v[2 < v < 6]", "join them with &", "r = v[(2 < v) & (v < 6)]"),
    ("array_as_condition", "if v > 0:\n    r = 1", "np.where", "if (v > 0).all():"),
    ("array_as_condition", "r = v if v > 2 else 0", "3 values", "r = np.where(v > 2, v, 0)"),
    ("array_as_condition", "t = torch.ones(2)\nassert t == 1", "assert", "assert (t == 1).all()"),
    ("branch_on_traced_value", "def f(x):\n    return x if x > 0 else -x\njax.jit(f)(1.0)", "no value yet", "return jnp.where(x > 0, x, -x)"),
    ("builtin_max", "r = max(0, v)", "single numbers", "r = np.maximum(v, 0)"),
    ("builtin_max", "r = max(torch.ones(2), 0)", "single", "r = torch.ones(2).clamp(min=0)"),
    ("math_function", "r = math.sqrt(v)", "takes one number", "r = np.sqrt(v)"),
    ("many_values_as_one", "r = float(v)", "3 values", "r = v.astype(float)"),
    ("many_values_as_one", "r = torch.ones(2).item()", "2 values", "r = torch.ones(2).tolist()"),
    ("floats_into_integers", "v /= 2", "v holds int64", "v = v / 2"),
    ("floats_into_integers", "t = torch.arange(3)\nt *= 1 + 0.5", "int64", "t = t * (1 + 0.5)"),
    ("float_as_size", "r = v[len(v) / 2]", "the float 1.5", "r = v[len(v) // 2]"),
    ("float_as_size", "r = A.reshape(6 / 2, 2)", "the float 3.0", "r = A.reshape(6 // 2, 2)"),
    ("floats_as_indices", "i = np.zeros(2)\nr = v[i]", "i holds float64", "r = v[i.astype(int)]"),
    ("negative_power", "r = v ** -1", "fraction", "r = v.astype(float) ** -1"),
    ("caret_for_power", "r = (v / 2) ^ 2", "not a power", "r = (v / 2) ** 2"),
    ("subtracted_masks", "m = torch.ones(2) > 0\nr = 1 - m", "True and False", "r = ~m"),
    ("numbers_as_text", "s = np.array(['1', '2'])\nr = s / 2", "holds text", "r = s.astype(float) / 2"),
    ("nan_into_integers", "pass\nv[0] = np.nan", "only a float", ("pass", "v = v.astype(float)")),
    ("gradient_of_integers", "r = torch.tensor([1], requires_grad=True)", "only floats", "r = torch.tensor([1], requires_grad=True, dtype=torch.float32)"),
    ("past_the_end", "r = A[2, 0]", "the last row is 1", "r = A[1, 0]"),
    ("past_the_end", "for i in range(4): v[i]", "there is no element 3", ("range(4)", "range(3)")),
    ("too_many_indices", "r = v[:, 0]", "v has only one axis", "r = v[:]"),
    ("rows_and_columns_as_pairs", "r = A[[0, 1], [0, 1, 2]]", "in pairs", "r = A[[0, 1]][:, [0, 1, 2]]"),
    ("missing_axis_number", "r = v.sum(axis=1)", "no axis 1", "r = v.sum(axis=0)"),
    ("missing_axis_number", SCORES + "r = s.softmax(2)", "no axis 2", "r = s.softmax(1)"),
    ("list_with_two_indices", "a = [[1, 2]]\nr = a[:, 0]", "Python list", "r = np.array(a)[:, 0]"),
    ("round_brackets", "r = A(0, 1)", "round brackets", "r = A[0, 1]"),
    ("called_shape", "r = A.shape()", "not a method", "r = A.shape"),
    ("called_shape", "r = A.size(0)", "not a method", "r = A.shape[0]"),
    ("indexed_size", SCORES + "r = s.size[0]", "in its shape", "r = s.shape[0]"),
    ("unpacked_shape", "h, w = np.ones((4, 5, 3)).shape", "3 axes", "h, w = np.ones((4, 5, 3)).shape[:2]"),
    ("read_only", "b = np.broadcast_to(v, (2, 3))\npass\nb[0] = 1", "not changed", ("pass", "b = b.copy()")),
    ("sizes_not_in_a_tuple", "r = np.zeros(2, 3)", "one tuple", "r = np.zeros((2, 3))"),
    ("sizes_in_a_tuple", "r = np.random.rand((2, 3))", "separate", "r = np.random.rand(2, 3)"),
    ("arrays_not_in_a_list", "r = np.concatenate(v, v)", "one list", "r = np.concatenate([v, v])"),
    ("arrays_not_in_a_list", SCORES + "r = torch.cat(s, s, dim=1)", "one list", "r = torch.cat([s, s], dim=1)"),
    ("values_not_in_a_list", "r = np.array([1, 2], [3, 4])", "rows", "r = np.array([[1, 2], [3, 4]])"),
    ("rows_of_unequal_length", "r = np.array([[1, 2], [3]])", "row 1 has 1", ("[3]", "[3, 0]")),
    ("append_method", "v.append(9)", "cannot grow", "v = np.append(v, 9)"),
    ("list_for_array", "a = [1, 2]\nr = a.shape", "Python list", "r = np.array(a).shape"),
    ("removed_numpy_name", "r = v.astype(np.float)", "no longer", "r = v.astype(float)"),
    ("empty_reduction", "r = v[v > 99].max()", "no elements", ("99", "1")),
    ("singular_matrix", "r = np.linalg.inv(np.ones((2, 2)))", "no inverse", "r = np.linalg.pinv(np.ones((2, 2)))"),
    ("numpy_of_tracked_tensor", TRACKED + "r = w.numpy()", "detached", "r = w.detach().numpy()"),
    ("backward_of_many_values", TRACKED + "(w * 2).backward()", "3 values", "(w * 2).mean().backward()"),
    ("backward_twice", TRACKED + "y = (w * w).sum()\ny.backward()\ny.backward() # 2", "freed", ("y.backward() # 2", "(w * w).sum().backward()")),
    ("nothing_needs_a_gradient", TRACKED + "w.detach().sum().backward()", "not connected", (".detach()", "")),
    ("update_of_a_parameter", TRACKED + "for _ in 'a':\n    w -= 1", "no_grad", "with torch.no_grad():\n        w -= 1"),
    ("overwritten_before_backward", TRACKED + "y = w.exp()\ny += 1\ny.sum().backward()", "shape (3,)", ("y += 1", "y = y + 1")),
    ("numpy_array_for_tensor", "x = A / 2\nr = nn.Linear(3, 1)(x)", "NumPy array", "r = nn.Linear(3, 1)(torch.as_tensor(x, dtype=torch.float32))"),
    ("different_devices", SCORES + "g = s.to('meta')\nr = g + s", "s is on cpu", "r = g + s.to(g.device)"),
    ("wrong_feature_count", SCORES + "f = nn.Linear(4, 2)\nr = f(s)", "takes 4 features along the last axis, but s has 3", ("nn.Linear(4, 2)", "nn.Linear(3, 2)")),
    ("wrong_feature_count", "f = nn.Sequential(nn.Linear(12, 2))\nr = f(torch.rand(5, 3, 4))", "f[0]", "r = f(torch.rand(5, 3, 4).flatten(1))"),
    ("wrong_input_dtype", "f = nn.Linear(3, 2)\nx = torch.tensor(A / 2)\nr = f(x)", "x holds float64", "r = f(x.float())"),
    ("wrong_channels", "f = nn.Conv2d(3, 2, 3)\nx = torch.ones(1, 8, 8, 3)\nr = f(x)", "last axis", "r = f(x.permute(0, 3, 1, 2))"),
    ("wrong_channels", "f = nn.Conv2d(1, 2, 3)\nx = torch.ones(4, 8, 8)\nr = f(x)", "1 channel", "r = f(x[:, None])"),
    ("input_smaller_than_kernel", "r = nn.Conv2d(1, 1, 5)(torch.ones(1, 1, 3, 3))", "(5, 5)", ("5)", "5, padding=2)")),
    ("id_outside_table", "f = nn.Embedding(5, 2)\nr = f(torch.tensor([1, 7]))", "the id 7 at [1]", ("nn.Embedding(5, 2)", "nn.Embedding(8, 2)")),
    ("float_ids", SCORES + "f = nn.Embedding(5, 2)\nr = f(s)", "integer ids", "r = f(s.long())"),
    ("batch_of_one", "r = nn.BatchNorm1d(3)(torch.ones(1, 3))", "eval()", ("1d(3)", "1d(3).eval()")),
    ("wrong_norm_size", SCORES + "r = nn.BatchNorm1d(4)(s)", "4 features", ("nn.BatchNorm1d(4)", "nn.BatchNorm1d(3)")),
    ("tuple_from_recurrent_layer", SCORES + "f = nn.Linear(4, 1)\nr = f(nn.GRU(3, 4)(s))", "is a tuple", "r = f(nn.GRU(3, 4)(s)[0])"),
    ("class_outside_range", SCORES + "y = torch.tensor([1, 3])\nr = F.cross_entropy(s, y)", "the class 3 at [1]", "r = F.cross_entropy(s, y - 1)"),
    ("classes_as_floats", SCORES + "y = torch.ones(2)\nr = nn.CrossEntropyLoss()(s, y)", "int64", "r = nn.CrossEntropyLoss()(s, y.long())"),
    ("target_with_extra_axis", SCORES + "y = torch.ones(2, 1).long()\nr = F.cross_entropy(s, y)", "(2, 1)", "r = F.cross_entropy(s, y[:, 0])"),
    ("classes_on_last_axis", SCORES + "x = torch.ones(2, 3, 5)\nr = F.cross_entropy(x, s.long())", "axis 1", "r = F.cross_entropy(x.movedim(-1, 1), s.long())"),
    ("different_batch_sizes", SCORES + "r = F.cross_entropy(s, torch.ones(4).long())", "2 samples", ("ones(4)", "ones(2)")),
    ("binary_target_shape", "p = torch.ones(2, 1)\nr = F.binary_cross_entropy(p, torch.ones(2))", "(2, 1)", "r = F.binary_cross_entropy(p.squeeze(-1), torch.ones(2))"),
    ("binary_target_dtype", SCORES + "y = s.long()\nr = nn.BCELoss()(s, y)", "int64", "r = nn.BCELoss()(s, y.float())"),
    ("logits_as_probabilities", SCORES + "x = s - 2\nr = nn.BCELoss()(x, s)", "from -2 to -2", "r = nn.BCELoss()(x.sigmoid(), s)"),
    ("wrong_axis_count", "r = einops.rearrange(A[None], 'h w -> w h')", "has 3", 'r = einops.rearrange(A[None], "... h w -> ... w h")'),
    ("axis_does_not_split", "r = einops.rearrange(A, 'b (h d) -> b h d', h=2)", "equal parts", ("h=2", "h=3")),
    ("unknown_split", "r = einops.rearrange(A, 'b (h d) -> b h d')", "keywords", ("d')", "d', h=3)")),
    ("axis_on_one_side", "r = einops.rearrange(A / 2, 'b d -> b')", "cannot drop d", "r = einops.reduce(A / 2, 'b d -> b', \"mean\")"),
]  # fmt: skip
