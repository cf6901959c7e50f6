"""Scratch arrays behind a URL, where a file can be neither mapped nor written in parts.

An array is a folder of objects, each written whole and once. An object holds some ranges of the
array's bytes, and is named for the first and the last. A process that needs the array at random
fetches objects into a *mirror*: a sparse file on its own disk, which it maps.
"""

import io
import re
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from daskclust.data.arrays import StoredArray
from daskclust.locations import names_in, write_whole
from daskclust.runtime.budget import MIB
from daskclust.runtime.disk import LOCAL_REMEDY, local_folder, writing_to
from daskclust.runtime.jit import readonly

OBJECT_BYTES, FETCHES_AT_ONCE = 8 * MIB, 4
# Workers are not told when an array is gone, so they drop a mirror that has been idle this long.
IDLE_SECONDS = 300
_NAME = re.compile(r"\d+-\d+")
_MARK = "array"  # without this object, the others may be lost as well

Piece = tuple[int, np.ndarray]  # bytes, and where they belong in the array


class _Outbox(threading.local):
    pieces: dict[ObjectArray, list[Piece]] | None = None
    are_read_here = False


_outbox = _Outbox()


@contextmanager
def coalesced_writes(are_read_here: bool = True) -> Iterator[None]:
    """Small writes within this block share objects, since each request has a price.

    If this process will read them, they also go straight into its mirrors.
    """
    waiting: dict[ObjectArray, list[Piece]] = {}
    former = _outbox.pieces, _outbox.are_read_here
    _outbox.pieces, _outbox.are_read_here = waiting, are_read_here
    try:
        yield
    finally:
        _outbox.pieces, _outbox.are_read_here = former
    for array, pieces in waiting.items():
        array.put(pieces, are_read_here)


class ObjectArray(StoredArray):
    def create(self) -> None:
        write_whole(self.path / _MARK, b"")

    def extent(self) -> int:
        return len(names_in(self.path))

    def write(self, start: int, values: np.ndarray) -> None:
        data, offset = self._as_bytes(values), start * self.row_bytes
        for at in range(0, len(data), OBJECT_BYTES):
            part = data[at : at + OBJECT_BYTES]
            if _outbox.pieces is None:
                self.put([(offset + at, part)])
                continue
            (waiting := _outbox.pieces.setdefault(self, [])).append((offset + at, part.copy()))
            if sum(len(each) for _, each in waiting) >= OBJECT_BYTES:
                self.put(_outbox.pieces.pop(self), _outbox.are_read_here)

    def put(self, pieces: list[Piece], is_mirrored: bool = False) -> None:
        """Write one object."""
        ranges = np.array([(at, at + len(data)) for at, data in pieces], np.int64)
        name, header = f"{ranges.min()}-{ranges.max()}", io.BytesIO()
        np.save(header, ranges)
        write_whole(self.path / name, b"".join([header.getvalue(), *(p.data for _, p in pieces)]))
        if is_mirrored:
            self._mirror.add(name, pieces)

    def view(self) -> np.ndarray:
        return self.rows(0, self.shape[0])

    def rows(self, start: int, stop: int) -> np.ndarray:
        if 0 in self.shape:
            return readonly(np.empty(self.shape, self.dtype)[start:stop])
        with (mirror := self._mirror).lock:
            if absent := self._absent(mirror, start, stop):
                with ThreadPoolExecutor(FETCHES_AT_ONCE) as threads:
                    list(threads.map(partial(self._fetch, mirror), absent))
            return mirror.mapped(self.dtype, self.shape)[start:stop]

    def rows_once(self, start: int, stop: int) -> np.ndarray:
        values = np.zeros((min(stop, self.shape[0]) - start, *self.shape[1:]), self.dtype)
        target, first = values.reshape(-1).view(np.uint8), start * self.row_bytes
        for name in self._listing(self._mirror).within(first, first + len(target)):
            for at, data in self._get(name):
                part = data[max(first - at, 0) : max(first + len(target) - at, 0)]
                target[max(at - first, 0) :][: len(part)] = part
        return readonly(values)

    @property
    def _mirror(self) -> _Mirror:
        return _Mirror.of(self.path, self.shape[0] * self.row_bytes)

    def _listing(self, mirror: _Mirror) -> _Listing:
        if mirror.listing is None:
            if _MARK not in (names := names_in(self.path)):
                raise self._lost()
            mirror.listing = _Listing([name for name in names if _NAME.fullmatch(name)])
        return mirror.listing

    def _absent(self, mirror: _Mirror, start: int, stop: int) -> list[str]:
        if len(mirror.present) == len((listing := self._listing(mirror)).names):
            return []
        wanted = listing.within(start * self.row_bytes, stop * self.row_bytes)
        return [name for name in wanted if name not in mirror.present]

    def _fetch(self, mirror: _Mirror, name: str) -> None:
        mirror.add(name, self._get(name))

    def _get(self, name: str) -> list[Piece]:
        path: Any = self.path / name
        try:
            content = path.fs.cat_file(path.path)
        except FileNotFoundError as error:
            raise self._lost() from error
        ranges = np.load(file := io.BytesIO(content))
        data = np.frombuffer(content, np.uint8, offset=file.tell())
        if len(data) != (ends := np.diff(ranges).cumsum())[-1]:
            raise OSError(f"{path} is cut short. Delete the scratch folder, and run again.")
        return list(zip(ranges[:, 0].tolist(), np.split(data, ends[:-1]), strict=True))


class _Listing:
    def __init__(self, names: list[str]) -> None:
        self.names = np.array(names, str)
        self._spans = np.array([name.split("-") for name in names], np.int64).reshape(-1, 2)

    def within(self, first: int, last: int) -> list[str]:
        """The objects that may hold any of these bytes."""
        return self.names[(self._spans[:, 0] < last) & (first < self._spans[:, 1])].tolist()


class _Mirror:
    """What this process knows and holds of one array. Its file has no name, and goes with it."""

    def __init__(self, size: int) -> None:
        self.listing: _Listing | None = None
        self.present: set[str] = set()
        self.lock, self._file_lock = threading.Lock(), threading.Lock()
        self.last_used, self._size = 0.0, size

    @staticmethod
    def of(path: Path, size: int) -> _Mirror:
        with _registry_lock:
            if (key := str(path)) not in _mirrors:
                if not _mirrors:
                    threading.Thread(target=_drop_idle_mirrors, daemon=True).start()
                _mirrors[key] = _Mirror(size)
            (mirror := _mirrors[key]).last_used = time.monotonic()
        return mirror

    @cached_property
    def _file(self) -> Any:
        file = tempfile.TemporaryFile(dir=local_folder())  # noqa: SIM115 - closed with the mirror
        file.truncate(self._size)
        return file

    def add(self, name: str, pieces: list[Piece]) -> None:
        with self._file_lock, writing_to(local_folder(), LOCAL_REMEDY):
            for at, data in pieces:
                self._file.seek(at)
                self._file.write(data)
            self._file.flush()
        self.present.add(name)

    def mapped(self, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
        """A new map, whose resident pages go with it."""
        with self._file_lock:
            return readonly(np.memmap(self._file, dtype, "r", shape=shape))


_mirrors: dict[str, _Mirror] = {}
_registry_lock = threading.RLock()  # the garbage collector may call `drop_mirrors` at any moment


def drop_mirrors(folder: Path) -> None:
    """Those of the arrays in a folder. Views of them stay valid."""
    with _registry_lock:
        for key in [key for key in list(_mirrors) if key.startswith(str(folder))]:
            _mirrors.pop(key, None)


def _drop_idle_mirrors() -> None:
    while True:
        time.sleep(IDLE_SECONDS / 4)
        with _registry_lock:
            for key, mirror in list(_mirrors.items()):
                if time.monotonic() - mirror.last_used > IDLE_SECONDS:
                    _mirrors.pop(key, None)
            if not _mirrors:
                return
