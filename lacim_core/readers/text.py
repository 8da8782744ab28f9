"""Bytes as text, and TOML files."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from lacim_core.errors import InputError

# What spreadsheets write.
_LIKELY = "ascii utf-8 utf-8-sig utf-16 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp932 gb18030 cp949 big5"
_MOST_DOT_PAIRS = 10_000_000


def encoding_of(content: bytes, *also: str) -> str | None:
    """None if it is not text. Each cell counts once, since a label that is repeated is no further evidence."""
    import chardet

    cells = b",".join(dict.fromkeys(re.split(rb"[,;\t\r\n]", content)))
    return chardet.detect(cells, max_bytes=len(cells) + 1, include_encodings=[*_LIKELY.split(), *also])["encoding"]


def readable(name: str) -> str:
    """A file's name that can be shown and saved. Bytes that are not UTF-8 are written as \\xe9."""
    return name if name.isascii() else os.fsencode(name).decode("utf-8", "backslashreplace")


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
