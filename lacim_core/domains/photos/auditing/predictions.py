"""A table of a classifier's answers, matched to the pictures that they are for."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from lacim_core.errors import InputError
from lacim_core.readers.listing import Item
from lacim_core.readers.manifests import COLUMNS
from lacim_core.readers.tables import read_table

_PREDICTION = ("prediction", "predicted", "pred", "predicted_label", "predicted_class", "y_pred")


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def read_predictions(
    path: Path, items: Sequence[Item], classes: Sequence[str] | None
) -> tuple[dict[int, str], list[str]]:
    """Each picture's answer, by its place among `items`; and notes on what did not match.

    With `classes`, an answer may be a number that counts in them from 0.
    """
    table = read_table(path, [*COLUMNS["path"], *_PREDICTION])
    headings = table.find(*COLUMNS["path"]), table.find(*_PREDICTION)
    if None in headings:
        raise InputError(
            f"{path} needs the columns path and prediction; its headings are {', '.join(table.headings[:12])[:200]}"
        )
    if not any(table.column(headings[1])):
        raise InputError(f"{path} holds no predictions")
    labels = {folded(item.label): item.label for item in items}
    numbered = {str(index): str(name) for index, name in enumerate(classes or ())}
    endings = defaultdict(list)
    for index, item in enumerate(items):
        parts = _parts(item.path.as_posix())
        for start in range(len(parts)):
            endings[parts[start:]].append(index)
    whole = {_parts(item.name): index for index, item in enumerate(items)}
    answers: dict[int, str] = {}
    unmatched = 0
    for line, name, answer in zip(table.lines, *map(table.column, headings), strict=True):
        parts = _parts(name)
        # A name from another machine may begin with other folders. It must still end in the whole of the picture's.
        matches = (
            endings.get(parts) or [whole[parts[start:]] for start in range(len(parts)) if parts[start:] in whole][:1]
        )
        matches = [whole[parts]] if parts in whole else matches
        if len(matches) > 1:
            raise InputError(
                f"{path}, line {line}: {name[:100]} could be any of {len(matches)} pictures; give its folders too"
            )
        if not matches or not answer:
            unmatched += 1
            continue
        answer = numbered.get(answer.removesuffix(".0"), answer)
        answer = labels.get(folded(answer), answer)
        if answers.setdefault(matches[0], answer) != answer:
            raise InputError(f"{path}, line {line}: {name[:100]} has another prediction on an earlier line")
    if not answers:
        raise InputError(f"{path} names none of the pictures: a path should look like {items[0].name}")
    if not set(answers.values()) & set(labels.values()):
        raise InputError(
            f"{path} predicts {', '.join(sorted(set(answers.values()))[:5])[:200]}, and the classes are "
            f"{', '.join(sorted(labels.values())[:5])[:200]}: use their names, or give the classes in order"
        )
    notes = [f"Rows that name no picture of the data, or have no prediction: {unmatched:,}."] if unmatched else []
    if missing := len(items) - len(answers):
        notes.append(f"Pictures with no prediction, which are left out: {missing:,}.")
    return answers, notes


def _parts(name: str) -> tuple[str, ...]:
    return tuple(part for part in folded(name).replace("\\", "/").split("/") if part not in ("", "."))
