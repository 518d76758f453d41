"""Convex hulls of blocks."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ctbd_mm.geometry.packing import compute_chain_ids, compute_chain_lengths, reorder_chains


class LazyHulls:
    """The convex hulls of packed chains, all computed on the first access to one of them.

    Args:
        polygons: The vertices and offsets of the units, from `pack_points`.
        units: Unit indices, chain by chain.
        starts: (B,) offset of each chain in `units`.
    """

    def __init__(
        self, polygons: tuple[np.ndarray, np.ndarray], units: np.ndarray, starts: np.ndarray
    ) -> None:
        self._chains = polygons, units, starts
        self._hulls: list[np.ndarray] = []

    def build_getters(self) -> list[Callable[[], np.ndarray]]:
        """Return, for each chain, a function that returns its (K, 2) hull."""
        get = self._get_hull
        return [partial(get, index) for index in range(len(self._chains[2]))]

    def _get_hull(self, index: int) -> np.ndarray:
        self._hulls = self._hulls or _compute_hulls(*self._chains)
        return self._hulls[index]


def _compute_hulls(
    polygons: tuple[np.ndarray, np.ndarray], units: np.ndarray, starts: np.ndarray
) -> list[np.ndarray]:
    """Return hulls of at least three points each, even where they have no area."""
    import shapely

    points, point_starts = reorder_chains(*polygons, units)
    chain_ids = compute_chain_ids(point_starts[starts], len(points))
    hulls = shapely.normalize(shapely.convex_hull(shapely.linestrings(points, indices=chain_ids)))
    corners, chain_ids = shapely.get_coordinates(hulls, return_index=True)
    firsts = chain_ids.searchsorted(np.arange(len(starts)))
    stops = firsts + compute_chain_lengths(firsts, len(chain_ids))
    # Shapely closes its rings, and winds them anticlockwise as seen with y downward.
    return [
        corners[stop - 1 : first : -1].copy()
        if stop - first > 3
        else corners[[first, stop - 1, stop - 1, first]]
        for first, stop in zip(firsts.tolist(), stops.tolist(), strict=True)
    ]
