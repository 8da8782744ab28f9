"""Pictures as people save them, turned into upright RGB."""

import io
import os
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps

from lacim_core.errors import InputError
from lacim_core.readers import dicom
from lacim_core.readers.damage import refused_as
from lacim_core.readers.vectors import as_array

MAX_BYTES = 50_000_000
MAX_PIXELS = 64_000_000
# Pillow knows many more, some of which hand the file to another program (EPS).
FORMATS = ("PNG", "JPEG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP")
_OTHER_FILES = {b"%PDF": "a PDF", b"PK\x03\x04": "a zip archive", b"\x1f\x8b": "a gzip archive"}
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"II*\0", b"MM\0*")
_WHITE = 224  # of 255: ink that is lighter in every channel cannot be seen on white
_MOST_LEVELS_OF_A_MASK = 16


@dataclass(frozen=True)
class Picture:
    image: Image.Image
    name: str
    warnings: tuple[str, ...] = ()
    format: str = ""  # of its file
    size: tuple[int, int] = (0, 0)  # as it is stored, which `image` may fall short of
    frames: int = 1  # or pages, of which `image` is the first
    whose: tuple[bytes, ...] = (b"", b"")  # digests of the patient and the study that its header names


def read_image(path: str | os.PathLike[str]) -> Image.Image:
    """An upright RGB image at full size, or `InputError` for a refused file.

    Transparent areas are white, or black where all that is drawn is white.

    >>> lacim.read_image(pictures / "farm/cat/0.png").size
    (64, 64)
    """
    return read_picture(path).image


def read_picture(path: str | os.PathLike[str], enough: int | None = None) -> Picture:
    return decode_picture(file_content(path), os.fspath(path), enough)


def read_label_map(path: Path) -> np.ndarray:
    """The stored (H, W) values of a mask, such as a trimap's 1, 2 and 3, whatever its palette shows."""
    read_picture(path)  # for its limits and messages
    with Image.open(path, formats=_readable_formats()) as image:
        return np.array(image.getchannel(0))


def longer_side(path: Path) -> int | None:
    """From the file's header, where that will do. None if it is no picture."""
    with suppress(InputError), refused_as(""):  # `decode_picture` will say what is wrong.
        if dicom.is_dicom(path):
            return max(read_picture(path).size)
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_readable_formats()) as image:
            return max(image.size)
    return None


def file_content(path: str | os.PathLike[str]) -> bytes:
    name = os.fspath(path)
    if Path(path).is_dir():
        raise InputError(f"{name} is a folder, not an image")
    try:
        with Path(path).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}") from error


def decode_picture(content: bytes, name: str, enough: int | None = None) -> Picture:
    """Decode a file's bytes by what they hold, whatever `name` ends in.

    If sides of `enough` pixels will do, a large JPEG is decoded at a fraction of its size, which is much faster.
    """
    if not content:
        raise InputError(f"{name} is an empty file")
    if len(content) > MAX_BYTES:
        raise InputError(f"{name} is larger than the limit of {MAX_BYTES // 10**6} MB")
    with refused_as(f"{name} is truncated or damaged"):
        if dicom.starts_as_dicom(content[:512]):  # first, since its preamble may be a TIFF header
            values, frames, whose = dicom.picture(content, name, MAX_PIXELS)
            shown = Image.fromarray(values).convert("RGB")
            return Picture(shown, name, _first_of(frames, name), "DICOM", shown.size, frames, whose)
        image = _opened(content, name)
        # The second frame of a camera's MPO file is a preview or a depth map, not another picture.
        frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        kind, size = "JPEG" if image.format == "MPO" else image.format or "", image.size
        if enough:
            image.draft(None, (2 * enough, 2 * enough))
        return Picture(_upright_rgb(_loaded(image, content)), name, _first_of(frames, name), kind, size, frames)


def _opened(content: bytes, name: str) -> Image.Image:
    """Only its header is read."""
    too_large = InputError(f"{name} has too many pixels: the limit is {MAX_PIXELS // 10**6} megapixels")
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(content), formats=_readable_formats())
    except Image.DecompressionBombError as error:
        raise too_large from error
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{name} {_what_it_is(content)}") from error
    if image.width * image.height > MAX_PIXELS:
        raise too_large
    return image


def _loaded(image: Image.Image, content: bytes) -> Image.Image:
    """Of 16 bits of colour Pillow keeps the upper eight, which leaves a camera's 10 or 12 nearly black."""
    modes = [str(tile.args if isinstance(tile.args, str) else (tile.args or "?")[0]) for tile in image.tile]  # type: ignore[attr-defined]
    image.load()
    if not modes or not re.fullmatch("RGB[AX]?;16[BLN]", modes[0]) or np.asarray(image)[..., :3].max() >= 64:
        return image
    # Told the opposite byte order, the same decoder gives the lower eight.
    other = modes[0][:-1] + ("L" if modes[0][-1] == "B" else "B")
    lower = Image.open(io.BytesIO(content), formats=_readable_formats())
    lower.tile = [
        t._replace(args=other if isinstance(t.args, str) else (other, *(t.args or ())[1:])) for t in lower.tile
    ]
    values = np.asarray(image).astype(np.uint16) << 8 | np.asarray(lower)
    top = next(2**bits - 1 for bits in (8, 10, 12, 14) if values[..., :3].max() < 2**bits)
    tops = np.where(values.max((0, 1)) > top, 2**16 - 1, top)  # Opacity may fill all 16.
    scaled = Image.fromarray(np.rint(values * (255 / tops).astype(np.float32)).astype(np.uint8))
    scaled.info = image.info
    return scaled


def _first_of(frames: int, name: str) -> tuple[str, ...]:
    return (f"{name} has {frames} pages or frames; the first was used",) if frames > 1 else ()


def as_picture(source: Any, name: str, enough: int | None = None) -> Picture:
    """Accept a path, a PIL image, or an array or tensor: (H, W), (H, W, C) or (C, H, W), in 0-1 or 0-255."""
    if isinstance(source, Picture):
        return source
    if isinstance(source, str | os.PathLike):
        return read_picture(source, enough)
    if isinstance(source, Image.Image):
        return Picture(_upright_rgb(source.copy()), name)
    array = as_array(source)
    if array.ndim == 3 and array.shape[-1] not in (1, 3, 4):
        array = np.moveaxis(array, 0, -1)
    if array.ndim == 3 and array.shape[-1] == 1:
        array = array[..., 0]
    if array.dtype.kind not in "buif" or not array.size or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
        raise InputError(f"{name} is not an image: expected numbers shaped (H, W), (H, W, C) or (C, H, W)")
    if not np.isfinite(array).all() or array.min() < 0 or array.max() > 255:
        raise InputError(f"{name} has values outside 0-1 and 0-255")
    scale = 255.0 if array.max() <= 1 else 1.0
    return Picture(_upright_rgb(Image.fromarray(np.rint(array * scale).astype(np.uint8))), name)


@cache
def _readable_formats() -> tuple[str, ...]:
    with suppress(ImportError):
        import pi_heif

        pi_heif.register_heif_opener()
    Image.init()
    return tuple(name for name in FORMATS if name in Image.OPEN)


def _upright_rgb(image: Image.Image) -> Image.Image:
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:  # Otherwise it would only be copied.
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I") or image.mode == "F":
        image = Image.fromarray(_in_its_range(np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)))
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if image.getchannel("A").getbbox():  # Some programs leave a channel that they do not use at zero.
            image = Image.alpha_composite(Image.new("RGBA", image.size, _ground(image)), image)
        elif not image.getbbox(alpha_only=False):
            image = Image.new("RGB", image.size, "white")
    return image if image.mode == "RGB" else image.convert("RGB")


def _in_its_range(values: np.ndarray) -> np.ndarray:
    """As bytes. Scanners and microscopes fill 10 or 12 of the 16 bits, and CT adds 32,768 to keep them positive."""
    low, top = min(values.min(), 0), values.max()
    offset = values.min(where=values > 0, initial=top)  # Zeros may only pad it.
    if not low and offset > top / 2:
        is_padded_mask = values.min() == 0 and len(np.unique(values)) <= _MOST_LEVELS_OF_A_MASK
        low = 0 if is_padded_mask or offset == top else offset
    return np.rint((values - low).clip(0) * (255 / (top - low or 1))).astype(np.uint8)


def _ground(image: Image.Image) -> str:
    """The colour to put behind an RGBA picture."""
    step = max(image.size) // 1024 + 1
    small = np.asarray(image.resize([side // step or 1 for side in image.size], Image.Resampling.NEAREST))
    opacity, is_white = small[..., 3].astype(np.float32), small[..., :3].min(-1) >= _WHITE
    # A white page with a little dark ink and rounded corners is no white drawing.
    is_drawing = opacity.mean() < 0.9 * 255
    return "black" if is_drawing and opacity[is_white].sum() > 0.9 * opacity.sum() else "white"


def _what_it_is(content: bytes) -> str:
    if content[4:8] == b"ftyp" and content[8:12] in (b"heic", b"heix", b"mif1") and "HEIF" not in _readable_formats():
        return "is a HEIC photo, which needs a decoder: run `pip install pi-heif`, or save it as JPEG"
    if content.startswith(_SIGNATURES):
        return "is truncated or damaged"
    for signature, kind in _OTHER_FILES.items():
        if content.startswith(signature):
            return f"is {kind}, not an image"
    head = content[:512]
    if b"<svg" in head:
        return "is an SVG drawing: save it as PNG"
    if all(byte >= 32 or byte in b"\t\r\n" for byte in head):
        return "is text, not an image"
    return "is not an image in a known format (PNG, JPEG, WebP, AVIF, HEIC, TIFF, GIF, BMP or DICOM)"
