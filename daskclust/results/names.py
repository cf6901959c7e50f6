"""A table of the names of clusters."""

from collections.abc import Sequence
from pathlib import Path

from daskclust.errors import InputError
from daskclust.inputs.sheets import read_sheet


def read_names(path: Path, sizes: Sequence[int] | None) -> dict[int, str]:
    """A template's column of sizes shows whether it is that of the result with these `sizes`."""
    sheet = read_sheet(path, ["cluster", "name"])
    names: dict[int, str] = {}
    for cell, name in zip(sheet["cluster"], sheet["name"], strict=True):
        if not (cell.isascii() and cell.isdecimal() and len(cell) < 20):
            raise InputError(
                f"{path} has {cell!r} in its column 'cluster'. Give a cluster's number."
            )
        if names.setdefault(int(cell), name) != name:
            raise InputError(f"{path} gives cluster {cell} two names. Keep one.")
    if not any(names.values()):
        raise InputError(f"{path} names no cluster. Fill in its column 'name'.")
    for cell, size in zip(sheet["cluster"], sheet.get("size", ()) if sizes else (), strict=False):
        if size.isdecimal() and sizes and list(sizes[int(cell) :][:1]) != [int(size)]:
            raise InputError(
                f"{path} is for another result: its cluster {cell} has {size} rows, and this one's "
                "does not. Check the names, and then delete the column 'size'."
            )
    return names
