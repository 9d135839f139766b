"""Layers that were added after the limits were chosen, to check them on cases they never saw."""

from functools import partial

import torch
import torch.nn.functional as F

from benchmarks.ports.layers import Layer, changed


def rotary(x, base=10_000, start=0):
    half = x.shape[-1] // 2
    positions = torch.arange(start, start + len(x), dtype=torch.float64)
    angles = positions[:, None] * base ** (-torch.arange(half) / half)
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def gated(x, gate, up, down, activation=F.silu):
    return (activation(x @ gate / 11) * (x @ up / 11)) @ down / 16


def recurrent(xs, weight, activation=torch.tanh, first=0.0):
    state, states = torch.full_like(xs[0], first), []
    for x in xs:
        state = activation(x + state @ weight / 12)
        states.append(state)
    return torch.stack(states)


def adam_step(weight, gradient, variance, eps=1e-8, rate=0.1):
    return weight - rate * gradient / ((variance.abs() + 0.01).sqrt() + eps)


def weather(x, zero=273.15, humidity=1e-2):
    """Pressure in hPa, temperature in K and specific humidity, side by side."""
    columns = [1000 + 10 * x[:, 0], zero + 15 + 5 * x[:, 1], humidity * x[:, 2].sigmoid()]
    return torch.stack(columns, -1)


def pooled(x, **options):
    return F.avg_pool2d(x, 3, stride=1, padding=1, **options)


def similarities(x, y, eps=0.0):
    return (x / (x.norm(dim=-1, keepdim=True) + eps)) @ F.normalize(y).T


LAYERS = {
    "Rotary embedding": Layer(
        rotary,
        [(48, 64)],
        {
            "a base of 10,500": partial(rotary, base=10_500),
            "positions from 1": partial(rotary, start=1),
            "last pair not turned": lambda x: changed(rotary(x), (..., -1), x[..., -1]),
        },
    ),
    "SwiGLU": Layer(
        gated,
        [(32, 128), (128, 256), (128, 256), (256, 128)],
        {
            "GELU for SiLU": partial(gated, activation=F.gelu),
            "hard swish for SiLU": partial(gated, activation=F.hardswish),
            "one hidden unit lost": lambda x, g, u, d: gated(x, g, u, changed(d, 9, 0)),
        },
    ),
    "Recurrent layer": Layer(
        recurrent,
        [(20, 4, 64), (64, 64)],
        {
            "hard tanh": partial(recurrent, activation=F.hardtanh),
            "a first state of 0.1": partial(recurrent, first=0.1),
        },
    ),
    "A step of Adam": Layer(
        adam_step,
        [(128, 64)] * 3,
        {
            "eps of 0.01": partial(adam_step, eps=0.01),
            "a rate 10% too high": partial(adam_step, rate=0.11),
            "weight decay of 1%": lambda weight, *rest: adam_step(0.99 * weight, *rest),
        },
    ),
    "Weather table": Layer(
        weather,
        [(500, 3)],
        {
            "humidity 10% too high": partial(weather, humidity=1.1e-2),
            "0 °C taken as 272 K": partial(weather, zero=272),
        },
    ),
    "Average pooling": Layer(
        pooled, [(2, 4, 40, 40)], {"padding not counted": partial(pooled, count_include_pad=False)}
    ),
    "Cosine similarity": Layer(
        similarities, [(40, 96), (60, 96)], {"0.3 added to a norm": partial(similarities, eps=0.3)}
    ),
    "Softplus": Layer(
        lambda x: F.softplus(3 * x),
        [(5000,)],
        {"a threshold of 3": lambda x: F.softplus(3 * x, threshold=3)},
    ),
    "ELU": Layer(F.elu, [(30, 70)], {"alpha of 1.05": partial(F.elu, alpha=1.05)}),
    "Cumulative sum": Layer(
        lambda x: x.abs().cumsum(-1),
        [(16, 200)],
        {"first term lost": lambda x: changed(x, (..., 0), 0).abs().cumsum(-1)},
    ),
}
