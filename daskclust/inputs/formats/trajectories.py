"""Molecular dynamics trajectories, read and turned into features by mdtraj."""

import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from daskclust.data.source import Source
from daskclust.data.stamps import Stamp
from daskclust.errors import InputError, shown
from daskclust.inputs.copies import copy_pieces, source_of
from daskclust.inputs.formats.conventions import NETCDF_IS_BUSY
from daskclust.inputs.options import Reading
from daskclust.inputs.table import MOST_COLUMNS, Column, Table
from daskclust.locations import absolute, is_remote, locate, require_exists
from daskclust.runtime.budget import MIB, current_budget

CHUNK_BYTES, FEWEST_FRAMES_IN_A_TASK = 8 * MIB, 500
USUAL_ATOMS = {"dihedrals": "protein", "distances": "name CA", "positions": "name CA"}
_WITH_COORDINATES = (".pdb", ".gro", ".cif", ".pdbx", ".h5")
_NETCDF = (".nc", ".ncdf", ".netcdf")


def open_netcdf3(path: Path, origin: str, reading: Reading) -> Table:
    with path.open("rb") as file:
        if b"AMBER" in file.read(4096):
            return open_trajectory(path, origin, reading)
    raise InputError(
        f"{origin} is a NetCDF-3 file, which is read only if it is an Amber trajectory. Convert it "
        "to NetCDF-4, as with nccopy -k nc4 old.nc new.nc."
    )


def open_trajectory(path: Path, origin: str, reading: Reading) -> Table:
    md = _mdtraj()
    if not reading.topology:
        raise InputError(
            f"{origin} is a trajectory. Name its atoms, as with --topology protein.pdb."
        )
    require_exists(described := absolute(locate(reading.topology)))
    if is_remote(path) or is_remote(described):
        raise InputError(
            f"Trajectories are not read from a URL. Download {origin} and its topology."
        )
    kind, topology = reading.features or "dihedrals", _topology(Stamp.of(described))
    select = reading.select or USUAL_ATOMS[kind]
    try:
        with _turn(path), md.open(str(path)) as file:
            n_frames = len(file)
        with _turn(path):
            first = md.load_frame(str(path), 0, top=topology)
        atoms = topology.select(select)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{origin} cannot be read with {shown(described)} and {select!r}: {error}"
        ) from None
    groups, columns = _features(kind, first, atoms)
    if not columns:
        raise InputError(f"{select!r} gives no {kind} in {shown(described)}. Change --select.")
    reference = None
    if kind == "positions":
        is_structure = described.suffix in _WITH_COORDINATES
        own = (md.load_frame(str(described), 0) if is_structure else first).xyz[0, atoms]
        reference = own.ravel().tolist() if reading.reference is None else reading.reference
        if len(reference) != own.size:
            raise InputError(f"The reference has other atoms than {select!r} chooses.")
    has_times = path.suffix != ".dcd"
    return TrajectoryTable(
        origin=origin,
        columns=[*columns, *([Column("time", "time")] if has_times else [])],
        n_rows=n_frames,
        has_records=True,
        is_trajectory=has_times,
        kept_options={"topology": str(described), "select": select, "features": kind},
        frames=_Frames(path, Stamp.of(described), kind, groups, reference),
    )


def share_reference(tables: Sequence[Table]) -> None:
    """All files are superposed on the first one's reference, which a model then keeps."""
    own = [table for table in tables if isinstance(table, TrajectoryTable)]
    for table in own if own and own[0].frames.reference else ():
        table.frames = replace(table.frames, reference=own[0].frames.reference)
        table.kept_options["reference"] = table.frames.reference


@dataclass(frozen=True)
class _Frames:
    path: Path
    topology: Stamp
    kind: str
    groups: np.ndarray  # the atoms of each feature, or of the superposition
    reference: list[float] | None

    def rows(self, positions: np.ndarray, start: int, stop: int) -> Iterator[np.ndarray]:
        """The features, and then the time."""
        topology = _topology(self.topology)
        height = max(CHUNK_BYTES // (4 * max(3 * topology.n_atoms, len(positions))), 2)
        # Given only some atoms, mdtraj would copy the topology for each chunk.
        chunks = _mdtraj().iterload(str(self.path), height, top=topology, skip=start)
        while start < stop:
            try:
                with _turn(self.path):
                    chunk = next(chunks)
            except (StopIteration, OSError, RuntimeError) as error:
                raise InputError(
                    f"{self.path} is damaged or cut short at about frame {start:,} ({error!r}). "
                    "Save its whole frames again."
                ) from None
            values = np.c_[self._measured(chunk), chunk.time]
            yield values[: stop - start].take(positions, axis=1)
            start += len(values)

    def _measured(self, chunk: Any) -> np.ndarray:
        md, groups = _mdtraj(), self.groups
        if self.kind == "dihedrals":
            return md.compute_dihedrals(chunk, groups)
        if self.kind == "distances":
            return md.compute_distances(chunk, groups)
        reference = md.Trajectory(np.reshape(self.reference or (), (1, -1, 3)), None)
        chosen = md.Trajectory(chunk.xyz[:, groups], None)
        return chosen.superpose(reference, parallel=False).xyz.reshape(len(chunk), -1)


@dataclass(kw_only=True)
class TrajectoryTable(Table):
    n_rows: int
    frames: _Frames
    _copied: tuple[list[int], Source] | None = field(default=None, repr=False)

    def numbers(self, positions: Sequence[int]) -> Source:
        """The last copy serves again, because even the times alone would cost a whole read."""
        if self._copied is None or not set(positions) <= set(self._copied[0]):
            n_tasks = min(
                current_budget().workers, math.ceil(self.n_rows / FEWEST_FRAMES_IN_A_TASK)
            )
            spans = pairwise(self.n_rows * task // n_tasks for task in range(n_tasks + 1))
            pieces = {a: partial(self.frames.rows, np.array(positions), a, b) for a, b in spans}
            copy = copy_pieces(self.origin, (self.n_rows, len(positions)), pieces, np.float32)
            self._copied = list(positions), source_of(copy, self.origin)
        places = {position: place for place, position in enumerate(self._copied[0])}
        return self._copied[1].selected([places[at] for at in positions])

    def write_frame(self, path: Path, frame: int) -> None:
        """With all of its atoms, as PDB."""
        source, topology = self.frames.path, _topology(self.frames.topology)
        with _turn(source):
            _mdtraj().load_frame(str(source), frame, top=topology).save_pdb(str(path))


def _features(kind: str, frame: Any, atoms: np.ndarray) -> tuple[np.ndarray, list[Column]]:
    """The atoms that they need, and a column for each."""
    topology = frame.topology

    def residue(atom: int) -> str:
        own = topology.atom(atom).residue
        return f"{own.chain.index}/{own}" if topology.n_chains > 1 else str(own)

    if kind == "dihedrals":
        found = [(name, getattr(_mdtraj(), f"compute_{name}")(frame)[0]) for name in ("phi", "psi")]
        named = [
            (n, group) for n, groups in found for group in groups if np.isin(group, atoms).all()
        ]
        columns = [
            Column(f"{n} {residue(group[1])}", period=(-math.pi, math.pi)) for n, group in named
        ]
        return np.array([group for _, group in named]), columns
    width = 3 * len(atoms) if kind == "positions" else math.comb(len(atoms), 2)
    if width >= MOST_COLUMNS:
        raise InputError(
            f"{len(atoms):,} atoms have {width:,} {kind}, and the limit is {MOST_COLUMNS:,}. "
            "Choose fewer with --select."
        )
    names = [f"{residue(atom)}-{topology.atom(atom).name}" for atom in atoms]
    if kind == "positions":
        return atoms, [Column(f"{name} {axis}") for name in names for axis in "xyz"]
    return np.array(list(combinations(atoms, 2))), [
        Column(f"{a} {b}") for a, b in combinations(names, 2)
    ]


@lru_cache(maxsize=1)
def _topology(stamp: Stamp) -> Any:
    try:
        return _mdtraj().load_topology(str(stamp.path))
    except (OSError, ValueError, IndexError, KeyError) as error:
        raise InputError(f"{stamp.path} is no topology that mdtraj reads: {error}") from None


def _turn(path: Path) -> Any:
    return NETCDF_IS_BUSY if path.suffix in _NETCDF else nullcontext()


def _mdtraj() -> Any:
    try:
        import mdtraj  # noqa: PLC0415 - an extra
    except ImportError:
        raise InputError("Trajectories need an extra: pip install 'daskclust[md]'.") from None
    return mdtraj
