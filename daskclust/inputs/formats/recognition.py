"""Which format a file has. Its first bytes decide, and otherwise its ending. The rest is text."""

import re
from pathlib import Path
from typing import IO, Any, NamedTuple

from fsspec.compression import compr
from fsspec.utils import infer_compression

from daskclust.errors import InputError, shown
from daskclust.locations import ZARR_MARKS, is_listed_folder, is_remote


class Format(NamedTuple):
    name: str
    endings: tuple[str, ...] = ()
    signature: bytes | None = None  # a pattern of its first bytes
    reader: str | None = None  # module:function, imported when needed because libraries are slow
    options: tuple[str, ...] = ()  # those that it takes, of the ones that only some formats do
    remedy: str = ""  # for a format without a reader
    links: str | None = None  # module:function that lists the other files on which one draws
    is_loaded_whole: bool = False  # by the driver, and not decoded in tasks


_OF_ARRAYS = ("array", "feature_axis")
_OF_SHEETS = ("decimal", "header", "skip_rows", "smiles")
ZARR = Format("zarr", (".zarr",), None, "formats.groups:open_zarr", _OF_ARRAYS)
PARQUET = Format(
    "Parquet",
    (".parquet", ".pq"),
    rb"PAR1\x15",
    "formats.parquet:open_parquet",
    ("array", "smiles"),
)
FCS = Format(
    "FCS", (".fcs", ".lmd"), rb"FCS\d\.\d {4}[ \d]{16}", "formats.fcs.reader:open_fcs", ("fcs",)
)
TEXT = Format("text", (), None, "text.reader:open_text", ("delimiter", "encoding", *_OF_SHEETS))
MATRIX_MARKET = Format(
    "Matrix Market",
    signature=rb"(?i)%%?MatrixMarket\s+matrix",
    reader="formats.tenx:open_matrix_market",
    options=("feature_axis",),
    links="formats.tenx:companion_files",
)
_OF_FRAMES = ("topology", "select", "features", "reference")
TRAJECTORY = Format(
    "trajectory", (".xtc", ".trr", ".dcd"), None, "formats.trajectories:open_trajectory", _OF_FRAMES
)
NETCDF3 = Format(
    "NetCDF-3", (), rb"CDF[\x01\x02\x05]", "formats.trajectories:open_netcdf3", _OF_FRAMES
)
SMILES = Format(
    "SMILES", (".smi", ".smiles", ".ism"), None, "formats.structures:open_smiles", ("encoding",)
)
SDF = Format("SD", (".sdf", ".sd"), None, "formats.structures:open_sdf", ("encoding",))
_AS_STREAMS = (TEXT, MATRIX_MARKET, SMILES, SDF)  # which may be compressed
FORMATS = (
    ZARR,
    PARQUET,
    FCS,
    TEXT,
    MATRIX_MARKET,
    Format(
        "HDF5",
        (".h5", ".hdf5", ".hdf", ".h5ad", ".nc"),
        rb"\x89HDF\r\n",
        "formats.groups:open_hdf5",
        _OF_ARRAYS,
        links="formats.hdf5_links:all_linked_files",
    ),
    Format(".npy", (".npy",), rb"\x93NUMPY", "formats.npy:open_npy", ("feature_axis",)),
    Format(
        "MATLAB",
        (".mat",),
        rb"MATLAB \d\.\d MAT-f",
        "formats.matlab:open_matlab",
        _OF_ARRAYS,
        is_loaded_whole=True,
    ),
    Format(
        "Excel",
        (".xlsx", ".xlsm"),
        None,
        "formats.excel:open_excel",
        ("array", *_OF_SHEETS),
        is_loaded_whole=True,
    ),
    TRAJECTORY,
    NETCDF3,
    SMILES,
    SDF,
    Format("HDF4", signature=rb"\x0e\x03\x13\x01", remedy="Convert it to HDF5, as with h4toh5"),
)

_BY_ENDING = {ending: each for each in FORMATS for ending in each.endings}
_HEAD_BYTES, _REQUEST_BYTES = 64, 2**16


def format_of(path: Path) -> Format:
    if is_zarr(path):
        return ZARR
    head = _head(path)
    signed = (each for each in FORMATS if each.signature and re.match(each.signature, head))
    return next(signed, format_by_ending(shown(path)))


def format_by_ending(name: str) -> Format:
    inner = _BY_ENDING.get(Path(Path(name).stem).suffix.lower())
    if inner in _AS_STREAMS and infer_compression(name):
        return inner
    return _BY_ENDING.get(Path(name).suffix.lower(), TEXT)


def is_zarr(path: Path) -> bool:
    """A web server need not show folders, so there a store may seem not to exist."""
    if is_listed_folder(path):
        return format_by_ending(shown(path)) is ZARR or _has_zarr_mark(path)
    return is_remote(path) and not path.exists() and _has_zarr_mark(path)


def require_reader(path: Path, found: Format) -> str:
    if found.reader is None:
        raise InputError(f"{path} is a {found.name} file, which is not read. {found.remedy}.")
    if found not in (ZARR, *_AS_STREAMS) and infer_compression(shown(path)):
        raise InputError(f"{path} is a compressed {found.name} file. Decompress it first.")
    return found.reader


def _has_zarr_mark(path: Path) -> bool:
    return any((path / mark).exists() for mark in ZARR_MARKS)


def _head(path: Path) -> bytes:
    # By default, a remote file is read many megabytes ahead.
    options: dict[str, Any] = {"block_size": _REQUEST_BYTES} if is_remote(path) else {}
    file: IO[bytes]
    with path.open("rb", **options) as file:
        head = compr[infer_compression(shown(path))](file, mode="r").read(_HEAD_BYTES)
    if not head:
        raise InputError(f"{path} is empty.")
    return head
