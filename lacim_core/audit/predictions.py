"""A table of a classifier's answers, matched to the pictures that they are for."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from lacim_core.errors import InputError
from lacim_core.readers.listing import SPLIT_NAMES, Item
from lacim_core.readers.manifests import COLUMNS
from lacim_core.readers.tables import read_table

_PREDICTION = ("prediction", "predicted", "pred", "predicted_label", "predicted_class", "y_pred")
_WHOLE = 10_000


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
    claims: dict[int, list[tuple[int, int, str]]] = defaultdict(list)
    finder, guessed = _Finder(items), 0
    for line, name, answer in zip(table.lines, *map(table.column, headings), strict=True):
        matches, shared, whole = finder.find(name)
        if len(matches) > 1:
            raise InputError(
                f"{path}, line {line}: {name[:100]} could be any of {len(matches)} pictures; give its folders too"
            )
        if matches and answer:
            answer = numbered.get(answer.removesuffix(".0"), answer)
            # A path that fits whole beats one that merely ends alike, such as train/cat/1.jpg for test/cat/1.jpg.
            claims[matches[0]].append((shared + (_WHOLE if whole else 0), line, labels.get(folded(answer), answer)))
    answers, unmatched = {}, len(table.lines)
    for index, own in claims.items():
        fit = max(own)[0]
        (_, _, answers[index]), *others = best = [claim for claim in own if claim[0] == fit]
        if lines := [line for _, line, answer in others if answer != answers[index]]:
            raise InputError(f"{path}, line {lines[0]}: {items[index].name} has another prediction on an earlier line")
        unmatched, guessed = unmatched - len(best), guessed + (fit < _WHOLE)
    if not answers:
        raise InputError(f"{path} names none of the pictures: a path should look like {items[0].name}")
    if not set(answers.values()) & set(labels.values()):
        raise InputError(
            f"{path} predicts {', '.join(sorted(set(answers.values()))[:5])[:200]}, and the classes are "
            f"{', '.join(sorted(labels.values())[:5])[:200]}: use their names, or give the classes in order"
        )
    notes = [f"Rows that name no picture of the data, or have no prediction: {unmatched:,}."] if unmatched else []
    if guessed:
        notes.append(
            f"Paths that begin with other folders than the pictures', and were matched by their ends: {guessed:,}."
        )
    if missing := len(items) - len(answers):
        notes.append(f"Pictures with no prediction, which are left out: {missing:,}.")
    return answers, notes


class _Finder:
    def __init__(self, items: Sequence[Item]) -> None:
        self.names = {_parts(item.name): index for index, item in enumerate(items)}
        self.paths = [_parts(item.path.as_posix()) for item in items]
        self.endings = defaultdict(list)
        for index, parts in enumerate(self.paths):
            for start in range(len(parts)):
                self.endings[parts[start:]].append(index)

    def find(self, name: str) -> tuple[list[int], int, bool]:
        """The pictures that a name may mean, how many of its parts fit, and whether all of them do.

        One from another machine may begin with other folders. It must still end in the whole of the picture's name,
        and must not lie in another split's folder.
        """
        parts = _parts(name)
        if parts in self.names:
            return [self.names[parts]], len(parts), True
        if parts in self.endings:
            return self.endings[parts], len(parts), True
        for start in range(1, len(parts)):
            if (index := self.names.get(parts[start:])) is not None:
                ours = self.paths[index][: start - len(parts)][-1:]
                splits = {SPLIT_NAMES[folder] for folder in (parts[start - 1], *ours) if folder in SPLIT_NAMES}
                shared = max(
                    size
                    for size in range(len(parts))
                    if parts[len(parts) - size :] == self.paths[index][len(self.paths[index]) - size :]
                )
                return ([index], shared, False) if len(splits) < 2 else ([], 0, False)
        return [], 0, False


def _parts(name: str) -> tuple[str, ...]:
    return tuple(part for part in folded(name).replace("\\", "/").split("/") if part not in ("", "."))
