"""The channels of a mass cytometer, and which of them hold no antibody."""

import re
from collections import Counter
from collections.abc import Sequence

from daskclust.inputs.formats.fcs.channels import Channel
from daskclust.inputs.table import Role

# Such as Ir191Di, (Ir191)Dd, DNA(Ir191)Di or 191Ir_Di.
_ION_COUNT = re.compile(r".*?(?:([A-Z][a-z]?|BCKG)(\d{2,3})|(\d{2,3})([A-Z][a-z]?))[)_]?D[di]")
# What a label calls the channel, when it says nothing else.
_WORDS: dict[Role, str] = {
    "barcode": r"(cd45|cd298|b2m)?(bc|mcb|barcod(e|es|ing)|palladium)+(cd45|cd298|b2m)?",
    "DNA": r"(dna|ir|iridium|intercalator|cellid|nucleicacid)+",
    "bead": r"(eq|beads?|norm|normali[sz]ation|calibration)+",
    "viability": r"(cis|cispt|cisplatin(um)?|live|dead|ld|viability|viable|cellid|stain)+",
    "instrument": r"bckg|background|environ(ment)?",
    "no marker": r"empty|blank|unused|none",
}
# What an isotope is used for, when its label says nothing.
_USES: dict[Role, str] = {
    "barcode": r"Pd\d+",
    "DNA": r"Ir19[13]",
    "bead": r"Ce14[02]",
    "viability": r"Pt19[4-8]|Rh103",
    "instrument": r"(BCKG|Ar|Xe|Cs|Ba|Pb)\d+",
}
_PAN_CELL_MARKERS, FEWEST_BARCODES = ("cd45", "cd298", "b2m"), 3


def counts_ions(channel: Channel) -> bool:
    return bool(_ION_COUNT.fullmatch(channel.name))


def isotope_roles(channels: Sequence[Channel]) -> dict[int, Role]:
    """For the channels that count ions, by position. "no marker" if a label names only the metal.

    Live cells are barcoded with one antibody that binds them all, on several metals.
    """
    labels = {at: _label(each) for at, each in enumerate(channels) if counts_ions(each)}
    uses = Counter(target for _, target in labels.values())
    barcodes = {each for each in _PAN_CELL_MARKERS if uses[each] >= FEWEST_BARCODES}
    return {
        at: "barcode" if target in barcodes else _role(isotope, target)
        for at, (isotope, target) in labels.items()
    }


def _label(channel: Channel) -> tuple[str, str]:
    """The isotope, and the letters and digits that the channel's label has besides."""
    parts = _ION_COUNT.fullmatch(channel.name)
    assert parts
    element, mass = parts[1] or parts[4], parts[2] or parts[3]
    isotope = rf"({element}[-_ ]?{mass}|{mass}[-_ ]?{element})(\)?_?D[di])?"
    target = re.sub(rf"{isotope}|^{element}$|^{mass}$", "", channel.marker or channel.name)
    return element + mass, re.sub(r"[\W_]", "", target).lower()


def _role(isotope: str, target: str) -> Role:
    if not target:
        return next((use for use in _USES if re.fullmatch(_USES[use], isotope)), "no marker")
    words = re.sub(r"(cd\d+|b2m)|\d+", r"\1", target)  # without numbering, as in DNA1
    return next((use for use in _WORDS if re.fullmatch(_WORDS[use], words)), "feature")
