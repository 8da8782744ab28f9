"""The affine fit of one head to the template, with SimpleITK. Every image here is in RAS millimetres.

The usual failure is silent: the scalp is fitted to the edge of the skull-free template. So several fits are tried, one
of them to a template with a drawn skull, and the one that best matches inside the brain is kept.
"""

from functools import cache
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from lacim_core.domains.brains.registration import template
from lacim_core.domains.brains.registration.quality import match

_MM = 2.0
_PAD = 8  # voxels round the fine grid, to make room for a scalp
_MOST_SIDE = 200  # voxels, so 400 mm
_HEAD_TOP_MM = 90
_ANCHOR = np.array([0.0, -18.0, 10.0])  # in MNI, about 77 mm under the top of the head
_GOOD_ENOUGH = 0.62  # a fit that scores this needs no rival


def align(values: np.ndarray, affine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bias-corrected head on the fine grid, and the matrix from the scan's millimetres to MNI."""
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    head, place = _upright(values, affine)
    head = _corrected(head)
    clipped = head.clip(0, 1)
    moving, centre = _image(clipped, place), (place @ [*_centre(clipped), 1])[:3]

    def result(fit: Any) -> tuple[float, np.ndarray, np.ndarray]:
        to_mni = np.linalg.inv(_matrix(fit))
        on_grid = template.onto_grid(head, to_mni @ place)
        return match(on_grid), on_grid, to_mni

    starts = [
        _fit(_start(sitk.Similarity3DTransform(), centre, pitch), moving, True, 16, (4,)) for pitch in (-20, 0, 20)
    ]
    skulled = _as_affine(max(starts, key=lambda fit: result(fit)[0]))
    found = [result(_fit(_fit(skulled, moving, True, 16, (3,)), moving, True, 4, (2, 1)))]
    if found[0][0] < _GOOD_ENOUGH:
        rigid = _fit(_start(sitk.VersorRigid3DTransform(), centre, 0), moving, False, 4, (4, 2))
        found.append(result(_fit(_as_affine(rigid), moving, False, 4, (2, 1))))
    return max(found, key=lambda entry: entry[0])[1:]


def _upright(values: np.ndarray, affine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """On a 2 mm grid along the RAS axes, with that grid's affine."""
    corners = affine[:3, :3] @ (np.indices((2, 2, 2)).reshape(3, -1) * (np.array(values.shape)[:, None] - 1))
    shape = np.clip(np.ceil(np.ptp(corners, axis=1) / _MM) + 1, 32, _MOST_SIDE).astype(int)
    place = np.diag([_MM, _MM, _MM, 1])
    place[:3, 3] = corners.mean(1) + affine[:3, 3] - (shape - 1) * _MM / 2
    smooth = template.smoothed(values.clip(0), affine)
    return template.resampled(smooth, np.linalg.inv(affine) @ place, tuple(shape)), place


def _corrected(head: np.ndarray) -> np.ndarray:
    """N4 on a copy at 8 mm, scaled so that the brightest half percent lies above 1."""
    image = _image(head / max(head.max(), 1e-9), np.diag([_MM, _MM, _MM, 1]))
    small, n4 = sitk.Shrink(image, [4] * 3), sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations([15] * 3)
    n4.Execute(small, sitk.OtsuThreshold(small, 0, 1))
    even = head / np.exp(sitk.GetArrayFromImage(n4.GetLogBiasFieldAsImage(image)).T.clip(-1, 1))
    return even / max(np.percentile(even, 99.5), 1e-9)


def _centre(head: np.ndarray) -> np.ndarray:
    """The voxel that should meet `_ANCHOR`. It is found from the top of the head, since necks vary in length."""
    solid = ndimage.binary_opening(head > 0.2)
    areas = solid.sum((0, 1))
    if not areas.any():
        return (np.array(head.shape) - 1) / 2
    top = np.flatnonzero(areas >= 0.03 * areas.max())[-1]
    across, along, _ = ndimage.center_of_mass(solid[:, :, max(top - round(_HEAD_TOP_MM / _MM), 0) :])
    return np.array([across, along, top - 77 / _MM])


def _start(transform: Any, centre: np.ndarray, pitch: float) -> Any:
    transform.SetCenter(_ANCHOR.tolist())
    transform.SetTranslation((centre - _ANCHOR).tolist())
    transform.SetRotation((1, 0, 0), float(np.radians(pitch)))
    if hasattr(transform, "SetScale"):
        transform.SetScale(0.9)  # The template is larger than most heads.
    return transform


def _fit(transform: Any, moving: Any, skull: bool, margin: int, shrinks: tuple[int, ...]) -> Any:
    """Improve `transform`, which leads from MNI to the scan, by mutual information near the brain."""
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricSamplingStrategy(method.REGULAR)
    method.SetMetricSamplingPercentagePerLevel([min(1.0, 0.03 * shrink**3) for shrink in shrinks], 1)
    method.SetMetricFixedMask(_mask(margin))
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(1.5 * shrinks[0], 0.03, 60, 0.6, 1e-8, method.Once, shrinks[0])
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel(shrinks)
    method.SetSmoothingSigmasPerLevel([shrink - 1.0 for shrink in shrinks])
    method.SetInitialTransform(transform, inPlace=True)
    before = transform.GetParameters()
    try:
        method.Execute(_fixed(skull), moving)
    except RuntimeError:  # The two no longer overlap. The score will say that the fit is poor.
        transform.SetParameters(before)
    return transform


def _as_affine(transform: Any) -> Any:
    return sitk.AffineTransform(transform.GetMatrix(), transform.GetTranslation(), transform.GetCenter())


def _matrix(transform: Any) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.reshape(transform.GetMatrix(), (3, 3)), transform.TransformPoint((0, 0, 0))
    return matrix


def _image(values: np.ndarray, place: np.ndarray) -> Any:
    image = sitk.GetImageFromArray(np.ascontiguousarray(values.T, np.float32))
    image.SetSpacing([_MM] * 3)
    image.SetOrigin(place[:3, 3].tolist())
    return image


@cache
def _padded() -> tuple[np.ndarray, np.ndarray]:
    """Millimetres outside the brain on the padded grid, and its affine."""
    place = template.affine(template.FINE)
    place[:3, 3] -= _PAD * _MM
    return _MM * ndimage.distance_transform_edt(~np.pad(template.brain(template.FINE), _PAD)), place


@cache
def _mask(margin: int) -> Any:
    return _image(_padded()[0] <= margin, _padded()[1]) > 0


@cache
def _fixed(skull: bool) -> Any:
    (outside, place), brain = _padded(), np.pad(template.tissue("t1"), _PAD)
    if skull:  # fluid, bone, scalp and air, by their distance from the brain
        shell = np.interp(outside, [0, 4, 7, 10, 14, 17], [0.2, 0.15, 0.25, 0.7, 0.7, 0])
        brain = np.where(outside > 0, shell, brain)
    return _image(brain, place)
