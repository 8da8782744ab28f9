"""Writes that never leave half a file, and versioned JSON."""

import hashlib
import json
import os
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from lacim_core.errors import InputError

MODEL_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
DATA_FILE = "data.safetensors"
MAX_JSON_BYTES = 10_000_000
_RETRIES = 40 if os.name == "nt" else 0
T = TypeVar("T")


def _patiently(action: Callable[[], T]) -> T:
    """Windows refuses to replace a file that another process is reading, and to read one that is being replaced."""
    for _ in range(_RETRIES):
        with suppress(PermissionError):
            return action()
        time.sleep(0.05)
    return action()


def write_bytes(path: Path, content: bytes) -> None:
    """Replace `path` in one step: a reader sees the old content or the new, even after a crash."""
    partial = path.with_name(f".{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        _patiently(lambda: partial.replace(path))
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, (json.dumps(value, indent=1, allow_nan=False) + "\n").encode())


def read_json(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_JSON_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_JSON_BYTES // 10**6} MB")
        content = _patiently(path.read_bytes)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    try:
        value = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: it is not valid JSON ({error}); copy it again, or delete it") from error
    if not isinstance(value, dict):
        raise InputError(f"{path} is damaged: it does not hold a JSON object")
    return value


def is_whole(folder: Path) -> bool:
    """Whether a model's weights are the ones that its description was written for."""
    digest = hashlib.sha256((folder / WEIGHTS_FILE).read_bytes()).hexdigest()
    return read_json(folder / MODEL_FILE).get("weights_sha256") == digest


def check_format(document: dict[str, Any], newest: int, name: object) -> None:
    """Refuse a stored document that has no format version, or one from a later release."""
    version = document.get("format")
    if type(version) is not int or version < 1:
        raise InputError(f"{name} has no format version, so LaCIM Explorer did not write it")
    if version > newest:
        raise InputError(f"{name} has format {version} and this release reads up to {newest}: upgrade LaCIM Explorer")
