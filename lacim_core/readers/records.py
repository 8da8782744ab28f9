"""Labels kept as JSON, as rows: a list of records, one record a line, a map from name to label, or FiftyOne's."""

import json
from pathlib import Path
from typing import Any

from lacim_core.errors import InputError

SUFFIXES = (".json", ".jsonl")
_MOST_KEYS = 200


def json_rows(text: str, path: Path) -> list[list[str]]:
    """A heading, then the rows."""
    try:
        by_line = path.suffix.lower() == ".jsonl"
        document = [json.loads(line) for line in text.split("\n") if line.strip()] if by_line else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error})") from error
    match document:
        case {"labels": dict(labels), **rest}:
            names = dict(enumerate(classes)) if isinstance(classes := rest.get("classes"), list) else {}
            document = [{"path": name, "label": names.get(y, y) if type(y) is int else y} for name, y in labels.items()]
        case dict():
            document = [{"path": name, "label": label} for name, label in document.items()]
    if isinstance(document, list) and all(isinstance(record, dict) for record in document):
        keys = list(dict.fromkeys(key for record in document for key, value in record.items() if _cell(value)))
        if 1 < len(keys) <= _MOST_KEYS:
            return [keys, *([_cell(record.get(key)) for key in keys] for record in document)]
    raise InputError(f"{path} is JSON of a form that is not read: give a CSV of path and label")


def _cell(value: Any) -> str:
    return "" if value is None or isinstance(value, dict | list) else str(value)
