"""Find pictures that are copies of each other, also after they were resized or saved again."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from lacim_core.data.splits import codes

# Of 255, between two sketches. Resizing moves sharp edges by more than saving again does, but the rest hardly at all.
_NEAR, _AT_EDGES, _ON_AVERAGE = 6, 24, 4
_OF_CONTRAST = 0.1
_DIRECTIONS = 8
_ROUNDS = 4
_SURELY_COPIES = 8  # pictures in a group


def near_pairs(sketches: np.ndarray, rows: list[int]) -> list[list[int]]:
    """Near copies are neighbours along the set's few main directions, where a tree finds them without comparing all
    pairs."""
    from scipy.spatial import KDTree

    coarse = sketches[rows].reshape(len(rows), 3, 8, 2, 8, 2).mean((3, 5), np.float32).reshape(len(rows), -1)
    sample = coarse[:: len(rows) // 2000 + 1]
    points = coarse @ np.linalg.svd(sample - sample.mean(0), full_matrices=False)[2][:_DIRECTIONS].T
    neighbours = KDTree(points).query(points, 4, eps=1, distance_upper_bound=16 * _NEAR)[1]
    pairs = sorted(
        {(rows[min(a, b)], rows[max(a, b)]) for a, near in enumerate(neighbours) for b in near if a != b < len(rows)}
    )
    return [[a, b] for a, b in pairs if _are_near(sketches[a], sketches[b])]


def _are_near(one: np.ndarray, other: np.ndarray) -> bool:
    gaps = np.abs(one.astype(np.float32) - other)
    if not _NEAR < (largest := gaps.max()) <= _AT_EDGES:
        return bool(largest <= _NEAR)
    return bool(np.sqrt(np.square(gaps).mean()) <= min(_ON_AVERAGE, _OF_CONTRAST * one.std((1, 2)).mean()))


def near_groups(sketches: np.ndarray, exact: np.ndarray, labels: Sequence[str]) -> tuple[np.ndarray, int]:
    """One code for pictures that are near copies, directly or through others. `exact` has one for equal pictures.

    A group that holds most of a class is what that class looks like, and no split could keep it whole. Its pictures
    stay apart, and their count is returned too.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    group = exact
    for _ in range(_ROUNDS):  # Each picture sees only a few neighbours, so a long burst is first found in parts.
        if not (pairs := near_pairs(sketches, sorted(np.unique(group, return_index=True)[1].tolist()))):
            break
        links = coo_array((np.ones(len(pairs)), tuple(group[np.array(pairs).T])), (group.max() + 1,) * 2)
        group = connected_components(links, directed=False)[1][group]
    sizes, shares = Counter(labels), Counter(zip(group.tolist(), labels, strict=True))
    alike = [own for (own, label), count in shares.items() if count > max(sizes[label] / 2, _SURELY_COPIES)]
    apart = np.isin(group, alike)
    return codes(np.where(apart, -1 - exact, group).tolist()), len(set(exact[apart].tolist())) - len(set(alike))
