"""One calculation in one type: its reference, a correct port, and ports with a mistake."""

from dataclasses import dataclass, field

import torch

HALVES = ("float16", "bfloat16")
DTYPES = ("float32", *HALVES)


@dataclass(frozen=True)
class Case:
    name: str
    dtype: str
    expected: torch.Tensor
    correct: torch.Tensor
    mistakes: dict[str, torch.Tensor] = field(default_factory=dict)
