"""Bytes as text, and TOML files. No encoding is ever guessed."""

import codecs
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from lacim_core.errors import Ambiguous, InputError

# What spreadsheets and zip programs write. They are only offered to the user, each with a preview.
_OFFERED = {
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp932": "Japanese",
    "gb18030": "Simplified Chinese",
    "big5": "Traditional Chinese",
    "cp949": "Korean",
    "cp850": "Western European, DOS",
    "mac_roman": "Western European, old Mac",
}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_MOST_DOT_PAIRS = 10_000_000


def check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, ValueError) as error:
        raise InputError(f"option encoding: {encoding!r} is unknown; try utf-8, cp1252 or shift_jis") from error


def decode(content: bytes, name: object, encoding: str = "") -> tuple[str, str]:
    """The text and its encoding: a byte-order mark's, or else the given one, or else UTF-8.

    Bytes that do not fit become lone surrogates, so that a reader can refuse only those that it needs.
    """
    check_encoding(encoding)
    encoding = next((own for mark, own in _MARKS.items() if content.startswith(mark)), encoding or "utf-8")
    try:
        return content.decode(encoding, "surrogateescape").lstrip("\ufeff"), encoding
    except ValueError as error:
        raise InputError(f"{name} is not {encoding} text: give its encoding, or save it as UTF-8") from error


def which_encoding(question: str, samples: Sequence[bytes]) -> Ambiguous:
    """Each choice shows how the samples would read. Of encodings that read them alike, the first is offered."""
    previews: dict[tuple[str, ...], str] = {}
    for encoding in _OFFERED:
        with suppress(UnicodeDecodeError):
            previews.setdefault(tuple(sample.decode(encoding) for sample in samples), encoding)
    choices = {
        f"{_OFFERED[encoding]}: {', '.join(' '.join(text.split())[-30:] for text in texts[:3])}": {"encoding": encoding}
        for texts, encoding in previews.items()
    }
    return UnknownEncoding(question, choices, {"encoding": "cp1252"})


class UnknownEncoding(Ambiguous):
    """Text that is needed is not in the encoding that it was read in."""


def readable(name: str) -> str:
    """A name that can be shown and saved. Bytes that are not UTF-8 are written as \\xe9."""
    return name if name.isascii() else re.sub("[\ud800-\udfff]", lambda own: f"\\x{ord(own[0]) % 256:02x}", name)


def read_toml(path: Path, most_bytes: int, name: object) -> dict[str, Any]:
    """`name` is what its errors call the file."""
    try:
        if path.stat().st_size > most_bytes:
            raise InputError(f"{name} is larger than the limit of {most_bytes // 1000:,} kB")
        text = path.read_text("utf-8-sig")
        # A dotted key costs tomllib the square of its length.
        if sum(line.count(".") ** 2 for line in text.split("\n")) > _MOST_DOT_PAIRS:
            raise InputError(f"{name} has a line with thousands of dots, which is beyond the limit")
        return tomllib.loads(text)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text: save it as that") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid TOML: {str(error).partition(';')[0]}") from error
