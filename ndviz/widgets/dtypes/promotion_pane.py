"""Two operands, the type that NumPy gives their result, and whether that result is right."""

from dataclasses import asdict, dataclass
from typing import Any

from ndviz.analysis.dtypes.formats import format_of
from ndviz.analysis.dtypes.numerals import in_full, is_finite, parts_of
from ndviz.analysis.dtypes.promotion import PYTHON_TYPES, operand, promote
from ndviz.core.formatting import exact, printable
from ndviz.display.dtypes.bits import short


@dataclass(frozen=True, slots=True)
class PromotionPane:
    left_type: str = "uint8"
    left: str = "200"
    operator: str = "+"
    right_type: str = "uint8"
    right: str = "100"

    def frame(self) -> dict[str, Any]:
        return asdict(self) | dict(zip(("result", "note"), self._outcome(), strict=True))

    def _outcome(self) -> tuple[str, str]:
        try:
            operands = operand(self.left_type, self.left), operand(self.right_type, self.right)
        except ValueError as error:
            return "", printable(error)
        try:
            promoted = promote(operands[0], self.operator, operands[1])
        except (TypeError, OverflowError) as error:
            kind = "TypeError" if isinstance(error, TypeError) else "OverflowError"
            return "", printable(f"NumPy raises {kind}: {error}")
        dtype, parts, notes = promoted.result.dtype, parts_of(promoted.result), []
        if promoted.true is not None and not promoted.is_exact:
            true = short(promoted.true, 17)
            if promoted.wraps:
                notes.append(
                    f"wraps around: the true answer is {true}, and only its low "
                    f"{format_of(dtype).bits} bits are kept"
                )
            else:
                how = "rounded" if is_finite(parts[0]) else "overflows"
                notes.append(f"{'logic' if dtype.kind == 'b' else how}: the true answer is {true}")
        if (self.left_type in PYTHON_TYPES) != (self.right_type in PYTHON_TYPES):
            notes.append("a Python scalar takes the array's type where its kind allows")
        full = in_full(parts[0])
        is_brief = len(parts) == 1 and len(full) <= 30 and dtype.kind != "b"
        value = full if is_brief else exact(promoted.result)
        return f"{dtype.name} {value}", " · ".join(notes)
