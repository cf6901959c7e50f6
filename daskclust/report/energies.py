"""The free-energy surface of a simulation."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter

from daskclust.report.findings import Findings
from daskclust.report.overview import number_clusters
from daskclust.report.style import FULL, INK, Panel, new_axes, plain
from daskclust.results.energies import Surface

SMOOTHING, HIGHEST, LEVELS = 0.7, 16, 16  # in bins, in kT, and in number
LEAST_VISITED = 0.2  # of a bin's surroundings, for it to be drawn


def energy_panels(found: Findings) -> Iterator[Panel]:
    if found.surface:
        caption = "From a lightly smoothed histogram of all frames. White was not visited."
        draw = partial(_surface, found, found.surface)
        yield Panel("free-energy", "map", "Free-energy surface", caption, draw)


def _surface(found: Findings, surface: Surface) -> Figure:
    (masses, ends), (thermal_energy, unit) = surface, found.summary["thermal_energy"]
    energies, projection = thermal_energy * _smoothed(masses), found.described.projection()
    edges = np.linspace(ends[0], ends[1], len(masses) + 1)
    middles, title = ((edges[1:] + edges[:-1]) / 2).T, f"free energy ({unit})"
    figure, axes = new_axes(FULL if masses.ndim == 1 else 7.6, 3.4 if masses.ndim == 1 else 6)
    axes.set_xlabel(plain(projection.titles[0], 60))
    places = found.places_in(projection)
    if masses.ndim == 1:
        axes.plot(middles[0], energies, color=INK)
        axes.set_ylabel(title)
        places = np.c_[places, np.full(len(places), 0.95 * np.nanmax(energies))]
    else:
        top = max(min(np.nanmax(energies), HIGHEST * thermal_energy), thermal_energy)
        areas = axes.contourf(*middles, np.minimum(energies.T, top), LEVELS, cmap="YlGnBu_r")
        figure.colorbar(areas, label=title, shrink=0.7).ax.spines[:].set_visible(False)
        axes.set_ylabel(plain(projection.titles[1], 60))
    number_clusters(axes, found, places)
    return figure


def _smoothed(masses: np.ndarray) -> np.ndarray:
    """In kT above the lowest. Smoothing the weights instead would wear the barriers down."""
    blurred = partial(gaussian_filter, sigma=SMOOTHING, mode="nearest")
    visited, logarithms = blurred(1.0 * (masses > 0)), np.log(np.where(masses > 0, masses, 1))
    energies = -blurred(logarithms) / np.where(visited > LEAST_VISITED, visited, np.nan)
    return energies - np.nanmin(energies)
