"""How well a volume on the fine grid lies on the template."""

import numpy as np

from lacim_core.domains.brains.registration import template

MIN_MATCH = 0.4  # Good fits of healthy heads score 0.45 to 0.8, and failures under 0.35.
_MIN_TISSUE_MATCH = 0.38  # Good fits score over 0.4 with any atrophy, and those that are 6 mm off at most 0.36.
_TISSUE = 0.3  # Fluid is darker than this in a standardised scan, and grey matter brighter.


def fits(values: np.ndarray) -> bool:
    """Whether it lies where it should, be it a full brain or a shrunken one."""
    return match(values) >= MIN_MATCH or tissue_match(values) >= _MIN_TISSUE_MATCH


def match(values: np.ndarray) -> float:
    """The correlation with the template inside the brain. Atrophy lowers it, as a bad fit does."""
    return correlation(values, template.tissue("t1"), template.brain(template.FINE))


def tissue_match(values: np.ndarray) -> float:
    """The correlation of the local contrast between grey and white matter, in the tissue that the scan still has.

    Atrophy takes tissue away and leaves the rest where it was, so it barely lowers this. A bad fit moves all of it.
    """
    from scipy.ndimage import binary_erosion, gaussian_filter

    def contrast(volume: np.ndarray, within: np.ndarray) -> np.ndarray:
        weight = within.astype(np.float32)
        return volume - gaussian_filter(volume * weight, 4) / gaussian_filter(weight, 4).clip(1e-3)

    values, brain = template.standardised(values), template.brain(template.FINE)
    tissue = values > _TISSUE
    return correlation(contrast(values, tissue), contrast(template.tissue("t1"), brain), binary_erosion(tissue) & brain)


def correlation(first: np.ndarray, second: np.ndarray, within: np.ndarray) -> float:
    if within.sum() < 1000 or not first[within].std() or not second[within].std():
        return 0.0
    return float(np.corrcoef(first[within], second[within])[0, 1])
