"""What has been done to the values of FCS files: nothing, compensation, or a transform too."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from daskclust.errors import InputError
from daskclust.inputs.formats.fcs.events import Events
from daskclust.inputs.formats.fcs.isotopes import counts_ions
from daskclust.inputs.formats.fcs.keywords import Keywords
from daskclust.inputs.formats.fcs.spillover import Spillover
from daskclust.inputs.options import FcsState
from daskclust.inputs.table import Column, spans_of

# Logicle and arcsinh values stay below the first. Scales of display channels end at the second.
LARGEST_TRANSFORMED, LARGEST_CHANNEL = 20, 4096
FIRST_EVENTS = 2048
MAJORITY = 3  # one kind of evidence decides if there is so many times more of it than of the other

_CHOICES = (
    "--fcs raw (to be compensated and transformed), --fcs compensated (to be transformed) "
    "or --fcs transformed (to be used as they are)"
)
# The states that a file may be in. With `True`, the first holds unless another file shows another.
Verdict = tuple[Sequence[FcsState], bool]


def judge(
    events: Events,
    keywords: Keywords,
    columns: Sequence[Column],
    spillover: Callable[[], Spillover | None],
) -> Verdict:
    markers = [at for at, column in enumerate(columns) if column.role == "feature"]
    if not events.count or not markers:
        return ["raw", "compensated", "transformed"], not markers
    is_rewritten = _is_rewritten(keywords)
    if all(events.channels[at].kind == "u" for at in markers):
        return _linear_states(events, spillover(), is_rewritten)
    peaks = _peaks(events, np.array(markers))
    is_original = keywords.get("$ORIGINALITY").lower() == "original" and not is_rewritten
    if peaks.max() <= LARGEST_TRANSFORMED:
        return (["raw", "transformed"], False) if is_original else (["transformed"], True)
    if any(map(counts_ions, events.channels)):
        return ["raw"], True
    if is_rewritten and peaks.min() <= LARGEST_TRANSFORMED:  # single channels may be transformed
        return [], False
    states, is_presumed = _linear_states(events, spillover(), is_rewritten)
    if peaks.max() > LARGEST_CHANNEL or is_original:
        return states, is_presumed
    return (states if spillover() else ["raw", "compensated"]), False


def common_state(verdicts: Mapping[str, Verdict]) -> FcsState:
    """By each file's verdict. A dim or empty file says little, and follows the others."""
    presumed = {origin: states for origin, (states, is_presumed) in verdicts.items() if is_presumed}
    known = {states[0]: origin for origin, states in presumed.items() if len(states) == 1}
    if len(known) > 1:
        looks = " and ".join(f"{origin} looks {state}" for state, origin in known.items())
        raise InputError(
            f"{looks}. Give files that were treated alike. If these were, say how with {_CHOICES}."
        )
    state: FcsState | None = next(iter(known), "raw" if presumed else None)
    for origin, (states, _) in verdicts.items():
        if state not in states:
            raise InputError(
                f"It cannot be told what has been done to the values in {origin}. "
                f"Say so with {_CHOICES}."
            )
    assert state
    return state


def _linear_states(events: Events, spillover: Spillover | None, is_rewritten: bool) -> Verdict:
    """Instruments store raw values beside the matrix, but software may apply it and keep it."""
    if spillover is None:
        return ["raw"], True
    shown, lacking = spillover.evidence(events)
    if shown and shown >= MAJORITY * lacking:
        return ["raw"], True
    if lacking and lacking >= MAJORITY * shown:
        return ["compensated"], True
    if shown or is_rewritten or spillover.keyword == "$COMP":
        return [], False
    return ["raw", "compensated"], True


def _is_rewritten(keywords: Keywords) -> bool:
    """Whether analysis software has written the file."""
    return keywords.get("$ORIGINALITY").lower() == "datamodified" or any(
        keyword.startswith(("FLOWCORE_", "FJ_FCS_VERSION")) for keyword in keywords.values
    )


def _peaks(events: Events, positions: np.ndarray) -> np.ndarray:
    """Each channel's largest magnitude, as far as it decides the comparisons with the limits."""
    peaks, first = np.zeros(len(positions)), (0, min(FIRST_EVENTS, events.count))
    for span in [first, *spans_of(events.count, len(events.channels))]:
        values = events.read_amplified([span], positions)
        if not np.abs(values, out=values).max() <= LARGEST_TRANSFORMED:  # or there is a gap
            peaks = np.fmax(peaks, np.fmax.reduce(values, axis=0))
        if peaks.max() > LARGEST_CHANNEL and peaks.min() > LARGEST_TRANSFORMED:
            break
    return peaks
