"""Single layers, and the mistakes that are made in porting them.

The reference is computed in float64 and rounded once. The ports are computed in their own type.
"""

from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F

from benchmarks.ports.case import DTYPES, Case


@dataclass(frozen=True)
class Layer:
    function: object
    shapes: list
    """Those of its arguments, which are drawn from a normal distribution."""
    mistakes: dict


def changed(x, index, value):
    copy = x.clone()
    copy[index] = value
    return copy


def linear(x, weight, bias):
    return F.linear(x, weight / 16, bias / 4)


def layer_norm(x, eps=1e-5):
    return F.layer_norm(x / 4 + 0.1, x.shape[-1:], eps=eps)


def attention(q, k, v, scale=1 / 8, fill=-torch.inf, diagonal=1):
    return attention_weights(q, k, scale, fill, diagonal) @ v


def attention_weights(q, k, scale=1 / 8, fill=-torch.inf, diagonal=1):
    is_future = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool).triu(diagonal)
    return (q @ k.mT * scale).masked_fill(is_future, fill).softmax(-1)


def convolution(x, kernel, mode="constant"):
    return F.conv2d(F.pad(x, (1, 1, 1, 1), mode), kernel / 8)


def boxes(corners, scores):
    """Four coordinates in pixels, beside a score between 0 and 1."""
    return torch.cat([corners.sigmoid() * 640, scores.sigmoid()], dim=-1)


def logits(x):
    """As in GPT-2, they lie far below zero."""
    return x * 0.8 - 80


def resized(x, **options):
    return F.interpolate(x, scale_factor=2, **{"mode": "bilinear", **options})


LAYERS = {
    "ReLU": Layer(
        F.relu,
        [(64, 256)],
        {"leaky ReLU": F.leaky_relu, "ReLU6 at 3": lambda x: x.clamp(0, 3), "GELU": F.gelu},
    ),
    "Exact GELU": Layer(
        F.gelu,
        [(64, 256)],
        {
            "the tanh approximation": partial(F.gelu, approximate="tanh"),
            "the sigmoid approximation": lambda x: x * (1.702 * x).sigmoid(),
            "SiLU": F.silu,
        },
    ),
    "Linear": Layer(
        linear,
        [(64, 256), (256, 256), (256,)],
        {
            "no bias": lambda x, w, b: linear(x, w, 0 * b),
            "one bias lost": lambda x, w, b: linear(x, w, changed(b, 7, 0)),
            "weight transposed": lambda x, w, b: linear(x, w.T, b),
            "one input lost": lambda x, w, b: linear(changed(x, (..., -1), 0), w, b),
            "one value off by 0.05": lambda *xs: changed(y := linear(*xs), (3, 5), y[3, 5] + 0.05),
            "2% too large": lambda *xs: linear(*xs) * 1.02,
            "0.01 added": lambda *xs: linear(*xs) + 0.01,
            "cast to float8": lambda *xs: linear(*xs).to(torch.float8_e4m3fn),
            "passed through float8": lambda *xs: linear(*xs).to(torch.float8_e5m2).to(xs[0].dtype),
        },
    ),
    "Normalisation": Layer(
        layer_norm,
        [(64, 32)],
        {
            "eps of 1e-6": partial(layer_norm, eps=1e-6),
            "eps of 1e-3": partial(layer_norm, eps=1e-3),
            "variance over n - 1": lambda x: layer_norm(x) * (31 / 32) ** 0.5,
            "RMS norm": lambda x: F.rms_norm(x / 4 + 0.1, x.shape[-1:], eps=1e-5),
            "along the batch": lambda x: layer_norm(x.T).T,
        },
    ),
    "Attention weights": Layer(
        attention_weights,
        [(4, 32, 64)] * 2,
        {
            "a mask of -9, which leaks": partial(attention_weights, fill=-9),
            "a mask of -6, which leaks": partial(attention_weights, fill=-6),
            "scaled by 1 / 64": partial(attention_weights, scale=1 / 64),
        },
    ),
    "Causal attention": Layer(
        attention,
        [(4, 32, 64)] * 3,
        {
            "one future token is seen": partial(attention, diagonal=2),
            "a mask of -6, which leaks": partial(attention, fill=-6),
            "not scaled": partial(attention, scale=1),
            "scaled by 1 / 7": partial(attention, scale=1 / 7),
            "one head zeroed": lambda *xs: changed(attention(*xs), 2, 0),
            "keys and queries swapped": lambda q, k, v: attention(k, q, v),
        },
    ),
    "Convolution": Layer(
        convolution,
        [(2, 8, 24, 24), (8, 8, 3, 3)],
        {
            "kernel flipped": lambda x, kernel: convolution(x, kernel.flip(2, 3)),
            "reflected padding": partial(convolution, mode="reflect"),
            "one weight lost": lambda x, kernel: convolution(x, changed(kernel, (1, 2, 0, 0), 0)),
        },
    ),
    "Resizing": Layer(
        resized,
        [(1, 3, 32, 32)],
        {
            "align_corners": partial(resized, align_corners=True),
            "bicubic": partial(resized, mode="bicubic"),
        },
    ),
    "Boxes and scores": Layer(
        boxes,
        [(100, 4), (100, 1)],
        {
            "every score zeroed": lambda *xs: changed(boxes(*xs), (..., 4), 0),
            "one score zeroed": lambda *xs: changed(boxes(*xs), (17, 4), 0),
            "scores in reverse order": lambda corners, scores: boxes(corners, scores.flip(0)),
        },
    ),
    "Logits near -80": Layer(
        logits,
        [(64, 1000)],
        {
            "unrelated": lambda x: logits(x.flip(0)),
            "all -80": lambda x: logits(0 * x),
            "half the spread": lambda x: logits(x / 2),
        },
    ),
    "Log softmax": Layer(
        lambda x: F.log_softmax(x, -1),
        [(16, 1000)],
        {
            "softmax applied first": lambda x: F.log_softmax(x.softmax(-1), -1),
            "temperature of 1.1": lambda x: F.log_softmax(x / 1.1, -1),
            "1e-5 added before the log": lambda x: (x.softmax(-1) + 1e-5).log(),
        },
    ),
    "Cross entropy": Layer(
        lambda x: F.cross_entropy(3 * x, x.argmax(-1)),
        [(32, 10)],
        {
            "label smoothing": lambda x: F.cross_entropy(3 * x, x.argmax(-1), label_smoothing=0.01),
            "mean over n - 1": lambda x: F.cross_entropy(3 * x, x.argmax(-1), reduction="sum") / 31,
        },
    ),
}


def cases(name, layer, seed=0):
    generator = torch.Generator().manual_seed(seed)
    drawn = [torch.randn(shape, generator=generator) for shape in layer.shapes]
    for dtype in DTYPES:
        inputs = [x.to(getattr(torch, dtype)) for x in drawn]
        expected = layer.function(*(x.double() for x in inputs)).to(inputs[0].dtype)
        mistakes = {mistake: port(*inputs) for mistake, port in layer.mistakes.items()}
        yield Case(name, dtype, expected, layer.function(*inputs), mistakes)
