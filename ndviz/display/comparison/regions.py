"""Sentences on how two masks or two label images overlap."""

from collections.abc import Sequence
from math import floor
from statistics import fmean

from ndviz.analysis.comparison.regions import Region
from ndviz.analysis.comparison.verdict import Verdict
from ndviz.core.formatting import count_text, counted

_MAX_LISTED = 8


def overlap_text(verdict: Verdict) -> str:
    """Return "" if the values seem to be quantities, for which a relative error says more."""
    overlap = verdict.overlap
    if overlap is None:
        return ""
    if overlap.is_mask:
        (mask,) = overlap.regions
        return (
            f"The masks have a Dice score of {_dice_text(mask.dice)}, where 1 is a full overlap. "
            f"Actual {_missing_and_extra(mask)}."
        )
    kinds = {hint.kind for hint in verdict.hints}
    if verdict.limits.rtol and kinds & {"scaled", "offset", "rounded"}:
        return ""  # Arithmetic on floats suggests quantities that happen to be whole.
    if overlap.renumbering and (overlap.has_regions or "renumbered" in kinds):
        return f"The {counted(len(overlap.renumbering), 'label')} match one to one."
    if not overlap.has_regions:
        return ""
    return " ".join(_label_sentences(overlap.regions))


def _label_sentences(regions: Sequence[Region]) -> list[str]:
    mean = fmean(region.dice for region in regions)
    sentences = [
        f"The mean Dice score of the {counted(len(regions), 'label')} other than 0 is "
        f"{_dice_text(mean)}, where 1 is a full overlap."
    ]
    lost = [region for region in regions if not (region.shared or region.extra)]
    if lost:
        sentences.append(f"Only expected has {_labels_text(lost)}.")
    new = [region for region in regions if not (region.shared or region.missing)]
    if new:
        sentences.append(f"Only actual has {_labels_text(new)}.")
    in_both = [region for region in regions if region.shared or (region.missing and region.extra)]
    worst = min(in_both, key=lambda region: region.dice, default=None)
    if worst and worst.dice < 1:
        sentences.append(
            f"Label {worst.label} has a score of {_dice_text(worst.dice)}: "
            f"actual {_missing_and_extra(worst)}."
        )
    return sentences


def _dice_text(dice: float) -> str:
    # The score is rounded down, so that masks that differ never show 1.
    return f"{floor(dice * 1000) / 1000:g}"


def _missing_and_extra(region: Region) -> str:
    wanted = counted(region.shared + region.missing, "element")
    return (
        f"is missing {count_text(region.missing)} of expected's {wanted}, "
        f"and has {count_text(region.extra)} extra"
    )


def _labels_text(regions: Sequence[Region]) -> str:
    if len(regions) == 1:
        return f"label {regions[0].label}"
    text = "labels " + ", ".join(str(region.label) for region in regions[:_MAX_LISTED])
    if len(regions) > _MAX_LISTED:
        text += f" and {count_text(len(regions) - _MAX_LISTED)} more"
    return text
