"""The verdict on a run that has no culprit: why all is well, or why that is not certain."""

from ndviz.core.formatting import counted, printable
from ndviz.display.watch.places import place_text, step_text, value_text
from ndviz.watching.fates import Fate
from ndviz.watching.record import Doubt, Record
from ndviz.watching.step import Step

_MAX_LISTED = 2
_ENDINGS = {
    Fate.REMOVED: "{user} removed it",
    Fate.GUARDED: "{user} guarded against it",
    Fate.LIMIT: "{user} gave the right limit for it",
}


def is_certain(record: Record) -> bool:
    """Whether `watch` saw and read everything, and can account for each NaN and infinity."""
    has_gaps = record.unread_outcome or record.unread_steps or not record.ledger.steps
    return not has_gaps and not record.doubts


def headline(record: Record) -> str:
    if record.unread_outcome:
        return f"Could not read {counted(record.unread_outcome, 'part')} of the outcome"
    if record.doubts:
        return _doubt_headline(record.doubts[0])
    if record.unread_steps:
        return f"Could not read the results of {counted(record.unread_steps, 'operation')}"
    if not record.ledger.steps:
        return "The outcome is finite, but no array operation was seen"
    if record.ledger.faults or record.ledger.masks:
        return "No harmful NaN or infinity"
    return "No NaN or infinity"


def sentences(record: Record) -> list[str]:
    said = [_doubt_text(doubt) for doubt in record.doubts[:_MAX_LISTED]]
    if more := record.doubts[_MAX_LISTED:]:
        said.append(f"There is the same doubt about {counted(len(more), 'more operation')}.")
    if record.unread_outcome or record.unread_steps:
        said.append(
            "A NaN could hide there: watch does not follow pandas, xarray, lazy arrays, "
            "generators, meta tensors or most tensor subclasses. The rest had nothing harmful."
        )
    elif not record.ledger.steps:
        said.append("Work in another thread, or in plain Python numbers, is not watched.")
    if record.scaler_overflow and record.scaler_checked:
        said.append(
            f"The scaled gradients overflowed, first in {step_text(record.scaler_overflow)}. "
            "GradScaler skips such a step and lowers its scale, as it is meant to."
        )
    elif is_certain(record) and record.ledger.faults:
        said += _harmless(record)
    return said


def _harmless(record: Record) -> list[str]:
    first, *others = record.ledger.faults
    ending = record.ledger.endings.get(first)
    how = "it was sliced off or overwritten"
    if ending:
        how = _ENDINGS[ending.fate].format(user=_user_text(ending.step))
    said = [f"The {value_text(first)} was harmless: {how}."]
    if others:
        said.append(
            f"{counted(len(others), 'other operation')} made a harmless NaN or infinity too."
        )
    return said


def _user_text(step: Step) -> str:
    return printable(step.title, 60)


def _doubt_headline(doubt: Doubt) -> str:
    if doubt.kind == "warning":
        return "The outcome is finite, but NumPy gave a warning"
    if doubt.kind == "number":
        return "The result has an infinite number that was not seen being made"
    if doubt.kind == "mask":
        return "The outcome has an infinity from a mask"
    if doubt.kind == "unchecked":
        return "The gradients overflowed under a GradScaler"
    return f"Cannot tell whether the {value_text(doubt.step, is_short=True)} did harm"


def _doubt_text(doubt: Doubt) -> str:
    if doubt.kind == "warning":
        place = doubt.step.where.users or doubt.step.where.place
        at = f", at {place_text(place)}" if place else ""
        return f'NumPy said "{printable(doubt.detail)}"{at}. Check the values that this line makes.'
    if doubt.kind == "number":
        return "That is fine if you wrote it yourself, as in best = math.inf."
    if doubt.kind == "unchecked":
        return (
            f"That began in {step_text(doubt.step)}. It is normal in a few steps, which "
            "scaler.step then skips. Call scaler.step in the watched function to have that checked."
        )
    if doubt.kind == "mask":
        return (
            f"It came through {step_text(doubt.step)}, where a whole row was probably masked. "
            "Check that you expect an infinity there."
        )
    if doubt.user:
        return (
            f"The {value_text(doubt.step)} went into {step_text(doubt.user)}. "
            "Check that the finite values which came out are right."
        )
    return (
        f"No watched operation removed the {value_text(doubt.step)}, and it is not in the outcome. "
        "It may have been printed, stored or passed on. Return it to have it checked."
    )
