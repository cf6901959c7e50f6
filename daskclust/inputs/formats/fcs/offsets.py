"""Where the events of an FCS file lie. Its HEADER and its TEXT both say so, and either may err."""

from daskclust.errors import InputError
from daskclust.inputs.formats.fcs.keywords import Keywords, Segment, damaged

CHECKSUM_BYTES = 8


def locate_events(keywords: Keywords, event_bytes: int, file_size: int) -> tuple[int, int]:
    """The offset and the number of events, from the claim that fits the rest of the file."""
    claims = {each for each in (keywords.data, keywords.segment("DATA")) if each[0]}
    total = _stated_total(keywords)
    if total == 0 and all(last <= first for first, last in claims):
        return 0, 0
    if not claims:
        raise damaged(keywords.origin, "it does not say where its events begin")
    fitting = {
        (claim[0], count)
        for claim in claims
        for count in _counts(claim, event_bytes, file_size)
        if total in (None, count)
        if not _overlap(keywords.text, (claim[0], claim[0] + count * event_bytes - 1))
    }
    whole = {(first, count) for first, count in fitting if first + count * event_bytes <= file_size}
    if len(whole) == 1:
        return whole.pop()
    if whole:
        raise damaged(keywords.origin, "its HEADER and its TEXT disagree on where the events lie")
    if fitting:
        raise InputError(
            f"{keywords.origin} is cut short: it should hold {fitting.pop()[1]:,} events."
        )
    places = " or ".join(f"{first:,} to {last:,}" for first, last in sorted(claims))
    events = "its events" if total is None else f"its {total:,} events ($TOT)"
    raise damaged(keywords.origin, f"{events} of {event_bytes} bytes do not fill bytes {places}")


def _stated_total(keywords: Keywords) -> int | None:
    """FCS 2.0 may leave it out. Then the sizes cannot vouch for the number of channels."""
    if "$TOT" in keywords.values:
        return keywords.integer("$TOT")
    if f"$P{keywords.integer('$PAR') + 1}B" in keywords.values:
        raise damaged(keywords.origin, "it describes more channels than $PAR counts")
    return None


def _counts(claim: Segment, event_bytes: int, file_size: int) -> list[int]:
    """The numbers of events that would fill the segment. Many writers give the byte after it."""
    first, last = claim
    ends = (last + 1, last) if last else (file_size, file_size - CHECKSUM_BYTES)
    sizes = [end - first for end in ends if end > first]
    return [size // event_bytes for size in sizes if size % event_bytes == 0]


def _overlap(one: Segment, other: Segment) -> bool:
    return one[0] <= other[1] and other[0] <= one[1]
