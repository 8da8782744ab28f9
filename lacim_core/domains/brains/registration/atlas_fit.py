"""Bring an atlas from a nearby standard space onto the template.

"MNI space" is several templates whose brains differ by millimetres, and an atlas's header does not say which it was
drawn on. So its place is found from its regions: where it fits, each region holds one kind of tissue.
"""

import numpy as np

from lacim_core.domains.brains.registration import template

_LEAST_COVER = 0.25  # of the brain. A few small regions fit in many places, and so cannot be moved with any trust.
_LEAST_MM = 1.0  # A smaller move is within the error of the fit, and of the 2 mm grid.
_POINTS = 8000


def to_template(labels: np.ndarray) -> np.ndarray:
    """The matrix from the atlas's millimetres to the template's, for labels on the fine grid."""
    from scipy.ndimage import binary_dilation, gaussian_filter, map_coordinates
    from scipy.optimize import minimize

    if (labels > 0).sum() < _LEAST_COVER * template.brain(template.FINE).sum():
        return np.eye(4)
    rng = np.random.default_rng(0)
    near = rng.choice(np.flatnonzero(binary_dilation(labels > 0, iterations=3)), _POINTS, replace=False)
    region = np.unique(labels.ravel()[near], return_inverse=True)[1]
    sizes = np.bincount(region)
    # Off the grid's own points, where interpolation would otherwise favour no move at all.
    points = template.coordinates(template.FINE).reshape(3, -1)[:, near] + rng.uniform(-1, 1, (3, _POINTS))
    points, to_index = np.vstack([points, np.ones(_POINTS)]), np.linalg.inv(template.affine(template.FINE))

    def unexplained(move: np.ndarray, tissues: list[np.ndarray]) -> float:
        """The share of the tissue maps' variance that lies within regions."""
        at, within, whole = (to_index @ _matrix(move) @ points)[:3], 0.0, 1e-9
        for values in (map_coordinates(tissue, at, order=1) for tissue in tissues):
            within += np.square(values - (np.bincount(region, values) / sizes)[region]).sum()
            whole += np.square(values - values.mean()).sum()
        return within / whole

    move = np.zeros(7)
    for blur in (1.5, 0):
        tissues = [gaussian_filter(template.tissue(kind), blur) for kind in ("gm", "wm")]
        move = minimize(unexplained, move, (tissues,), "L-BFGS-B", bounds=[(-15, 15)] * 7, options={"eps": 0.05}).x
    moved = np.linalg.norm(_matrix(move) @ points - points, axis=0).mean()
    return _matrix(move) if moved > _LEAST_MM else np.eye(4)


def _matrix(move: np.ndarray) -> np.ndarray:
    """Three shifts in millimetres, three stretches in percent, and the pitch in degrees."""
    cos, sin = np.cos(np.radians(move[6])), np.sin(np.radians(move[6]))
    matrix = np.eye(4)
    matrix[:3, :3] = np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]]) * (1 + move[3:6] / 100)
    matrix[:3, 3] = template.CENTRE + move[:3] - matrix[:3, :3] @ template.CENTRE
    return matrix
