"""Labels that are kept as records, as rows: JSON, CVAT's XML and Parquet."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from lacim_core.errors import InputError
from lacim_core.readers.damage import refused_as
from lacim_core.readers.listing import split_of
from lacim_core.readers.text import decode

SUFFIXES = (".json", ".jsonl", ".xml", ".parquet")
_MOST_KEYS = 200
_MOST_LABELS = 50  # of one picture
_MOST_PARTS = 2_000_000  # objects, lists or tags
_MOST_CELLS = 10_000_000
_MOST_LETTERS = 100_000_000
_MOST_MISSING = 2_000_000  # cells, unless more than that are filled


def rows_of(content: bytes, path: Path, encoding: str) -> Iterator[list[str]]:
    """A heading, then the rows."""
    if (suffix := path.suffix.lower()) == ".parquet":
        return _parquet(content, path)
    if sum(map(content.count, (b"{", b"[", b"<"))) > _MOST_PARTS or content.count(b",") > _MOST_CELLS:
        raise InputError(f"{path} is beyond the limit of {_MOST_PARTS:,} records and {_MOST_CELLS:,} values")
    records = _cvat(content, path) if suffix == ".xml" else _json(decode(content, path, encoding)[0], path)
    records = list(filter(None, records))
    keys = list(dict.fromkeys(key for record in records for key, value in record.items() if _cell(value)))
    if not 1 < len(keys) <= _MOST_KEYS:
        raise InputError(f"{path} holds records of a form that is not read: give a CSV of path and label")
    if len(keys) * len(records) - (filled := sum(map(len, records))) > max(_MOST_MISSING, filled):
        raise InputError(f"{path} is beyond the limit of {_MOST_MISSING:,} values that its records leave out")
    return (keys if record is None else [_cell(record.get(key)) for key in keys] for record in (None, *records))


def _json(text: str, path: Path) -> list[dict[str, Any]]:
    """A list of records, one record a line, a map from name to label, or FiftyOne's."""
    try:
        if path.suffix.lower() == ".jsonl" and not text.lstrip().startswith("["):
            text = "[" + ",".join(filter(str.strip, text.replace("\r", "\n").split("\n"))) + "]"
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error})") from error
    match document:
        case {"labels": dict(labels), **rest}:
            names = dict(enumerate(classes)) if isinstance(classes := rest.get("classes"), list) else {}
            return [{"path": name, "label": names.get(y, y) if type(y) is int else y} for name, y in labels.items()]
        case dict():
            return [{"path": name, "label": label} for name, label in document.items()]
    return document if isinstance(document, list) and all(isinstance(record, dict) for record in document) else []


def _cvat(content: bytes, path: Path) -> list[dict[str, Any]]:
    """A picture's label is its tags, or in a file with no tags the labels of its shapes."""
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise InputError(f"{path} defines XML entities, which are not read")
    try:
        images = ElementTree.fromstring(content).findall("image[@name]")
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not valid XML ({error})") from error
    kind = "tag[@label]" if any(image.find("tag") is not None for image in images) else "*[@label]"
    return [
        {own.get("name", ""): own.text for own in image.findall(f"{kind}/attribute")}
        | {
            "path": image.get("name"),
            "label": "|".join(sorted({mark.attrib["label"] for mark in image.findall(kind)})),
            "split": split_of(image.get("subset", "")),
        }
        for image in images
    ]


def _parquet(content: bytes, path: Path) -> Iterator[list[str]]:
    """Its plain columns. A column of Hugging Face's class numbers gives their names."""
    import pyarrow as pa
    from pyarrow import compute, parquet

    too_large = InputError(f"{path} is beyond the limit of {_MOST_CELLS:,} cells and {_MOST_LETTERS // 10**6} MB")
    with refused_as(f"{path} is damaged or is not Parquet"):
        about, schema = parquet.read_metadata(pa.BufferReader(content)), parquet.read_schema(pa.BufferReader(content))
        plain = [own.name for own in schema if not pa.types.is_nested(own.type) and "binary" not in str(own.type)]
        size = sum(about.row_group(index).total_byte_size for index in range(about.num_row_groups))
        if about.num_rows * max(len(plain), 10) > _MOST_CELLS or size > _MOST_LETTERS:
            raise too_large
        # As dictionaries, since one long text may stand in every row.
        table = parquet.ParquetFile(pa.BufferReader(content), read_dictionary=plain).read(plain)
        columns, letters = [], 0
        for name, column in zip(plain, table.unify_dictionaries().columns, strict=True):
            coded = compute.dictionary_encode(column.combine_chunks())
            names = _class_names(schema.metadata, name)
            texts = [_cell(names.get(value, value)) for value in coded.dictionary.to_pylist()] + [""]
            columns.append([texts[index] for index in coded.indices.fill_null(len(texts) - 1).to_numpy().tolist()])
            if (letters := letters + sum(map(len, columns[-1]))) > _MOST_LETTERS:
                raise too_large
    yield plain
    yield from map(list, zip(*columns, strict=True))


def _class_names(metadata: dict[bytes, bytes] | None, column: str) -> dict[int, str]:
    with suppress(KeyError, TypeError, ValueError):
        return {-1: ""} | dict(
            enumerate(json.loads((metadata or {})[b"huggingface"])["info"]["features"][column]["names"])
        )
    return {}


def _cell(value: Any) -> str:
    if isinstance(value, list) and len(value) <= _MOST_LABELS and all(type(own) in (str, int) for own in value):
        return "|".join(map(str, value))  # several labels
    return "" if value is None or isinstance(value, dict | list) or value != value else str(value)
