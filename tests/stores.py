"""Writers of HDF5 files."""

from pathlib import Path

import h5py


def save_hdf5(path, values, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=values, **options)
    return path


def save_virtual(path, heights, n_rows=None, width=2, dtype="f8"):
    """The arrays of these files, one below the other."""
    layout, row = h5py.VirtualLayout((n_rows or sum(heights.values()), width), dtype), 0
    for name, height in heights.items():
        layout[row : row + height] = h5py.VirtualSource(name, "x", (height, width))
        row += height
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("x", layout)
    return path


def mark_as_matlab(path):
    with Path(path).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
