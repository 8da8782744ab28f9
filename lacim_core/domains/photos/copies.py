"""Find pictures that are copies of each other, also after they were resized or saved again."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from lacim_core.data.splits import codes, connected

# Of 255, between two sketches. Resizing moves sharp edges by more than saving again does, but the rest hardly at all.
_NEAR, _AT_EDGES, _ON_AVERAGE = 6, 24, 4
_OF_CONTRAST = 0.1
_ALIKE = 0.25  # of their contrast, which is a correlation of about 0.97
_CONTRAST = 50  # of 255, which is usual for a photo
_DIRECTIONS = 8
_ROUNDS = 4
_SURELY_COPIES = 8  # pictures in a group


def near_pairs(sketches: np.ndarray, rows: list[int]) -> list[list[int]]:
    pairs = sorted({(min(a, b), max(a, b)) for a, b in _Index(sketches, rows).neighbours(sketches, 4)})
    return [[a, b] for a, b in pairs if _are_near(sketches[a], sketches[b])]


def changed_pairs(sketches: np.ndarray, rows: list[int]) -> list[tuple[int, int]]:
    """Near copies but for their brightness and contrast, a mirror or a quarter turn."""
    rows = [row for row in rows if sketches[row].std((1, 2)).mean() > _NEAR]  # All flat pictures would be alike.
    if len(rows) < 2:
        return []
    even = np.concatenate([_evenly_lit(part) for part in np.array_split(sketches, len(sketches) // 5000 + 1)])
    index, pairs = _Index(even, rows), set()
    mirrored = [np.rot90(even[..., ::-1], turns, (2, 3)) for turns in range(4)]
    turned = [np.rot90(even, turns, (2, 3)) for turns in range(3)]  # The fourth turn is found from the other picture.
    for changed in (*mirrored, *turned):
        near = ((a, b) for a, b in index.neighbours(changed, 3) if _are_near(changed[a], even[b]))
        pairs |= {(min(a, b), max(a, b)) for a, b in near}
    return sorted(pairs)


def _evenly_lit(sketches: np.ndarray) -> np.ndarray:
    centred = sketches - sketches.mean((1, 2, 3), np.float32, keepdims=True)
    contrast = centred.std((2, 3), keepdims=True).mean(1, keepdims=True).clip(1)
    return (128 + _CONTRAST * centred / contrast).clip(0, 255).round().astype(np.uint8)


def are_alike(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether they differ by little, for their contrast."""
    contrast = min(sketch.std((1, 2)).mean() for sketch in (one, other))
    return bool(np.sqrt(np.square(one.astype(np.float32) - other).mean()) < _ALIKE * contrast)


class _Index:
    """Near copies are neighbours along the set's few main directions, where a tree finds them without comparing all
    pairs."""

    def __init__(self, sketches: np.ndarray, rows: list[int]) -> None:
        from scipy.spatial import KDTree

        self.rows = rows
        coarse = self._coarse(sketches)
        sample = coarse[:: len(rows) // 2000 + 1]
        self.directions = np.linalg.svd(sample - sample.mean(0), full_matrices=False)[2][:_DIRECTIONS].T
        self.tree = KDTree(coarse @ self.directions)

    def neighbours(self, sketches: np.ndarray, most: int) -> list[tuple[int, int]]:
        """Each of the rows in these sketches, with each other row that is close to it."""
        rows, points = self.rows, self._coarse(sketches) @ self.directions
        found = self.tree.query(points, most, eps=1, distance_upper_bound=16 * _NEAR)[1].tolist()
        return [(rows[a], rows[b]) for a, near in enumerate(found) for b in near if a != b < len(rows)]

    def _coarse(self, sketches: np.ndarray) -> np.ndarray:
        own = sketches[self.rows]
        corners = (own[..., row::2, column::2].astype(np.float32) for row in (0, 1) for column in (0, 1))
        return np.reshape(sum(corners), (len(own), -1)) / 4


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
    group = exact
    for _ in range(_ROUNDS):  # Each picture sees only a few neighbours, so a long burst is first found in parts.
        if not (pairs := near_pairs(sketches, sorted(np.unique(group, return_index=True)[1].tolist()))):
            break
        group = connected(int(group.max()) + 1, group[np.array(pairs)])[group]
    sizes, shares = Counter(labels), Counter(zip(group.tolist(), labels, strict=True))
    alike = [own for (own, label), count in shares.items() if count > max(sizes[label] / 2, _SURELY_COPIES)]
    apart = np.isin(group, alike)
    return codes(np.where(apart, -1 - exact, group).tolist()), len(set(exact[apart].tolist())) - len(set(alike))
