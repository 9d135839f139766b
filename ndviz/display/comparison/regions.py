"""How two masks or two label images overlap, in a sentence."""

from collections.abc import Sequence
from math import floor
from statistics import fmean

from ndviz.analysis.comparison.regions import Region
from ndviz.analysis.comparison.verdict import Verdict
from ndviz.core.formatting import count_text, counted

_MAX_LISTED = 8


def overlap_text(verdict: Verdict) -> str:
    """Empty if the values seem to be quantities, for which a relative error says more."""
    overlap = verdict.overlap
    if overlap is None:
        return ""
    regions = overlap.regions
    if overlap.is_mask:
        return f"Dice {_dice_text(regions[0].dice)}: {_missing_and_extra(regions[0])}"
    kinds = {hint.kind for hint in verdict.hints}
    if verdict.limits.rtol and kinds & {"scaled", "offset", "rounded"}:
        return ""  # Arithmetic on floats suggests quantities that happen to be whole.
    if overlap.renumbering and (overlap.has_regions or "renumbered" in kinds):
        return f"the {counted(len(overlap.renumbering), 'label')} match one to one"
    if not overlap.has_regions:
        return ""
    mean = fmean(region.dice for region in regions)
    parts = [f"mean Dice {_dice_text(mean)} over {counted(len(regions), 'label')} other than 0"]
    lost = [region for region in regions if not (region.shared or region.extra)]
    new = [region for region in regions if not (region.shared or region.missing)]
    if lost:
        parts.append(f"missing from actual: {_labels_text(lost)}")
    if new:
        parts.append(f"extra in actual: {_labels_text(new)}")
    in_both = [one for one in regions if one.shared or (one.missing and one.extra)]
    worst = min(in_both, key=lambda region: region.dice, default=None)
    if worst and worst.dice < 1:
        dice = _dice_text(worst.dice)
        parts.append(f"label {worst.label} has Dice {dice}: {_missing_and_extra(worst)}")
    return "; ".join(parts)


def _dice_text(dice: float) -> str:
    """Rounded down, so that masks that differ never show 1."""
    return f"{floor(dice * 1000) / 1000:g}"


def _missing_and_extra(region: Region) -> str:
    wanted = counted(region.shared + region.missing, "element")
    return (
        f"actual is missing {count_text(region.missing)} of expected's {wanted}, "
        f"and has {count_text(region.extra)} extra"
    )


def _labels_text(regions: Sequence[Region]) -> str:
    text = ", ".join(str(region.label) for region in regions[:_MAX_LISTED])
    if len(regions) > _MAX_LISTED:
        text += f" and {count_text(len(regions) - _MAX_LISTED)} more"
    return f"labels {text}" if len(regions) > 1 else f"label {text}"
