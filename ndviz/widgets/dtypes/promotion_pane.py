"""The explorer's pane for promotion: the type and the value that NumPy gives for two operands."""

from dataclasses import asdict, dataclass
from typing import Any

from ndviz.analysis.dtypes.formats import format_of
from ndviz.analysis.dtypes.numerals import in_full, is_finite, parts_of
from ndviz.analysis.dtypes.promotion import PYTHON_TYPES, Promotion, parse_operand, promote
from ndviz.core.formatting import exact, printable
from ndviz.display.dtypes.bits import short_text


@dataclass(frozen=True, slots=True)
class PromotionPane:
    left_type: str = "uint8"
    left: str = "200"
    operator: str = "+"
    right_type: str = "uint8"
    right: str = "100"

    def frame(self) -> dict[str, Any]:
        result, note = self._outcome()
        return asdict(self) | {"result": result, "note": note}

    def _outcome(self) -> tuple[str, str]:
        try:
            left = parse_operand(self.left_type, self.left)
            right = parse_operand(self.right_type, self.right)
        except ValueError as error:
            return "", printable(error)
        try:
            promotion = promote(left, self.operator, right)
        except TypeError as error:
            return "", printable(f"NumPy raises TypeError: {error}")
        except OverflowError as error:
            return "", printable(f"NumPy raises OverflowError: {error}")
        notes = [_inexact_note(promotion)]
        if (self.left_type in PYTHON_TYPES) != (self.right_type in PYTHON_TYPES):
            notes.append("A Python number takes the array's dtype, unless it is of a higher kind.")
        result = promotion.result
        return f"{result.dtype.name} {_value_text(result)}", " ".join(filter(None, notes))


def _inexact_note(promotion: Promotion) -> str:
    if promotion.true is None or promotion.is_exact:
        return ""
    dtype = promotion.result.dtype
    true_answer = f"The true answer is {short_text(promotion.true, 17)}"
    if promotion.wraps:
        bits = format_of(dtype).bits
        return f"The result wraps around. {true_answer}, but only its low {bits} bits are kept."
    if dtype.kind == "b":
        return f"For bools, + means or. {true_answer}."
    if is_finite(parts_of(promotion.result)[0]):
        return f"The result is rounded. {true_answer}."
    return f"The result overflows. {true_answer}."


def _value_text(result: Any) -> str:
    parts = parts_of(result)
    all_digits = in_full(parts[0])
    if len(parts) == 1 and len(all_digits) <= 30 and result.dtype.kind != "b":
        return all_digits
    return exact(result)
