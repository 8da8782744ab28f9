"""A table of a classifier's answers, matched to the pictures that they are for."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from lacim_core.errors import InputError
from lacim_core.readers import cells, records, tables
from lacim_core.readers.listing import PREDICTION_HEADINGS, SCORE_HEADINGS, SPLIT_NAMES, File, folded
from lacim_core.readers.locator import parts_of
from lacim_core.readers.manifests import COLUMNS, ID_HEADINGS
from lacim_core.readers.tables import Table, key, read_table

SUFFIXES = (*tables.SUFFIXES, *(suffix for suffix in records.SUFFIXES if suffix != ".xml"))
_WORD = r"(?:p|pr|prob|probs|proba|probability|score|conf|confidence|logit|pred)"
_OF_A_CLASS = re.compile(
    rf"{_WORD}[\W_]+(?:class[\W_]*(?=\d))?(.+?)[)\]]?|(.+?)[\W_]+{_WORD}|{_WORD}(\d+)", re.IGNORECASE
)
_EXPECTED = (*COLUMNS["path"], *ID_HEADINGS, *PREDICTION_HEADINGS, *COLUMNS["label"])
_WHOLE = 10_000


def has_answers_beside_labels(path: Path) -> bool:
    table = read_table(path, _EXPECTED)
    answers = table.find(*PREDICTION_HEADINGS) or any(map(_OF_A_CLASS.fullmatch, table.headings))
    return bool(answers and table.find(*COLUMNS["label"]))


def read_predictions(
    path: Path, files: Sequence[File], classes: Sequence[str] | None, encoding: str = ""
) -> tuple[dict[int, str], list[str]]:
    """Each picture's answer, by its place among `files`; and notes on how it was read.

    With `classes`, an answer may be a number that counts in them from 0. `encoding` is that of the data's tables. A
    program wrote this one, so it applies only if this is not UTF-8.
    """
    if (table := read_table(path, _EXPECTED)).undecoded and encoding:
        table = read_table(path, _EXPECTED, encoding)
    if (heading := table.find(*COLUMNS["path"], *ID_HEADINGS)) is None:
        raise _lacks_columns(table)
    if key(heading) == "id" and table.column(heading) in (
        [str(n + start) for n in range(len(table.rows))] for start in (0, 1)
    ):
        raise InputError(
            f"{path}: its column {heading} may only count the rows. If it names the pictures, call it path"
        )
    labels, notes = {folded(file.label): file.label for file in files}, list[str]()

    def answers_of(said: list[str]) -> dict[int, str]:
        if not any(said):
            raise InputError(f"{path} holds no predictions")
        return _named(table, _matched(table, heading, said, files, notes), files, labels, classes)

    label, score = table.find(*COLUMNS["label"]), table.find(*SCORE_HEADINGS)
    if column := table.find(*PREDICTION_HEADINGS):
        said = table.column(column)
        is_chance = any(re.fullmatch(r"0?[.,]\d*[1-9]\d*", cell) and cell not in labels for cell in said)
        return answers_of(_by_one_chance(table, column, classes, labels) if is_chance else said), notes
    if columns := _class_columns(table, labels):
        notes.append(f"Each answer is the likeliest class, by {', '.join(list(columns)[:6])}.")
        return answers_of(_likeliest(table, columns, labels, classes)), notes
    if label:
        answers = answers_of(table.column(label))
        if any(answer != files[index].label for index, answer in answers.items()):
            return answers, [*notes, f"The column {label} is taken as the classifier's answers."]
        # The top one of two classes never has under a half.
        if not score or len(labels) != 2 or not any(value < 0.5 for value in cells.numbers(table, score)):
            raise InputError(
                f"{path}: its column {label} equals the true labels, and may be just those. If it holds the "
                "classifier's answers, name it prediction"
            )
        notes.clear()
    if score:
        return answers_of(_by_one_chance(table, score, classes, labels)), notes
    raise _lacks_columns(table)


def _lacks_columns(table: Table) -> InputError:
    table.check_decoded()
    return InputError(
        f"{table.name} needs the columns path and prediction, or path and a probability for each class, such as "
        f"prob_dog; its headings are {', '.join(table.headings[:12])[:200]}"
    )


def _class_columns(table: Table, labels: Mapping[str, str]) -> dict[str, str]:
    """The class of each heading such as `prob_dog`, `p(dog)` or `dog`, also of classes that the data lacks."""
    named = {h: next(filter(None, match.groups())) for h in table.headings if (match := _OF_A_CLASS.fullmatch(h))}
    if any(folded(name) in labels or name.isdecimal() for name in named.values()):
        forms = {h.replace(name, "") for h, name in named.items() if folded(name) in labels or name.isdecimal()}
        return {heading: name for heading, name in named.items() if heading.replace(name, "") in forms}
    if not (own := [heading for heading in table.headings if folded(heading) in labels]):
        return {}
    spare = (h for h in table.headings if h not in own and cells.is_numeric(table, h))
    more = [heading for heading in spare if not any(x < 0 or x > 1 for x in cells.numbers(table, heading))]
    totals = np.sum([cells.numbers(table, heading) for heading in (*own, *more)], 0)
    return {heading: heading for heading in (own if (abs(totals - 1) > 0.05).any() else [*own, *more])}


def _likeliest(
    table: Table, columns: Mapping[str, str], labels: Mapping[str, str], classes: Sequence[str] | None
) -> list[str]:
    """With a column for every class but one, that one has the rest of the probability."""
    values, names = np.array([cells.numbers(table, heading) for heading in columns]), list(columns.values())
    if names == ["1"] and "1" not in labels and len(classes or labels) == 2:
        lacking = ["0"]
    else:
        known = [classes[int(n)] if classes and n.isdecimal() and int(n) < len(classes) else n for n in names]
        lacking = [labels[own] for own in labels.keys() - set(map(folded, known))]
        lacking = [] if len(names) >= len(labels) else lacking
    if lacking and (len(names) == 1 or (abs(values.sum(0) - 1) > 0.05).any()):
        if len(lacking) == len(names) == 1 and "logit" in next(iter(columns)).casefold():
            rest = np.zeros(values.shape[1])
        elif len(lacking) > 1:
            raise InputError(f"{table.name} has no probabilities for {', '.join(sorted(lacking)[:5])}: add them")
        elif (values < 0).any() or (values.sum(0) > 1.05).any():
            raise InputError(f"{table.name}: {', '.join(columns)[:200]} must hold probabilities from 0 to 1")
        else:
            rest = 1 - values.sum(0)
        values, names = np.vstack([rest, values]), [*lacking, *names]
    return ["" if np.isnan(row).any() else names[row.argmax()] for row in values.T]


def _by_one_chance(table: Table, heading: str, classes: Sequence[str] | None, labels: Mapping[str, str]) -> list[str]:
    """It is that of the second of two classes."""
    if len(classes or ()) != 2 and (classes or set(labels) != {"0", "1"}):
        raise InputError(
            f"{table.name} does not say which class {heading} is the probability of: give two classes with that one "
            f"last, or name the column as in prob_{max(labels.values())[:40]}"
        )
    if any(value < 0 or value > 1 for value in cells.numbers(table, heading)):
        raise InputError(f"{table.name}: {heading} must hold probabilities from 0 to 1")
    return ["" if math.isnan(value) else str(int(value > 0.5)) for value in cells.numbers(table, heading)]


def _named(
    table: Table, said: dict[int, str], files: Sequence[File], labels: Mapping[str, str], classes: Sequence[str] | None
) -> dict[int, str]:
    """The answers in the data's own spelling. Numbers are never matched to classes by a guess."""
    names = {answer: folded(answer) for answer in said.values()}
    if numbered := all(name.isdecimal() and len(name) < 10 for name in names.values()):
        if classes and max(map(int, names.values())) >= len(classes):
            raise InputError(
                f"{table.name} predicts {max(map(int, names.values()))}, and {len(classes)} classes count from 0 to "
                f"{len(classes) - 1}: if its numbers count from 1, put a spare name first among the classes"
            )
        if not classes:
            _check_numbers_are_names(table, [(names[a], folded(files[i].label)) for i, a in said.items()], labels)

    def name_of(answer: str) -> str:
        if classes and numbered:
            answer = str(classes[int(names[answer])])
        bare = re.sub(r"^(\d+|n\d{8})[\s:._-]+", "", folded(answer))  # as in "0 cat"
        return labels.get(folded(answer)) or labels.get(bare, answer)

    spelt = {answer: name_of(answer) for answer in names}
    if not set(spelt.values()) & set(labels.values()):
        raise InputError(
            f"{table.name} predicts {', '.join(sorted(set(spelt.values()))[:5])[:200]}, and the classes are "
            f"{', '.join(sorted(labels.values())[:5])[:200]}: use their names, or give the classes in order"
        )
    return {index: spelt[answer] for index, answer in said.items()}


def _check_numbers_are_names(table: Table, pairs: list[tuple[str, str]], labels: Mapping[str, str]) -> None:
    """Of (answer, label) pairs. A number may instead count the classes, in the order of their names or values."""
    as_text = sorted(labels, key=labels.__getitem__)
    orders = [as_text, *([sorted(labels, key=int)] if all(map(str.isdecimal, labels)) else [])]

    def right(order: list[str]) -> int:
        return sum(order[int(answer) : int(answer) + 1] == [label] for answer, label in pairs)

    best, as_names = max(orders, key=right), sum(answer == label for answer, label in pairs)
    strange = any(answer not in labels for answer, _ in pairs) and all(int(a) < len(labels) for a, _ in pairs)
    if strange or right(best) > as_names:
        listed = ",".join(labels[name] for name in best)
        raise InputError(
            f"{table.name} predicts numbers, which may count the classes from 0 in some order: write the classes' "
            f"names, or give the classes in that order, such as --classes {listed[:300]}{'…' if listed[300:] else ''}"
        )


def _matched(table: Table, heading: str, said: list[str], files: Sequence[File], notes: list[str]) -> dict[int, str]:
    """What each picture's row says, by its place among `files`."""
    path = table.name
    claims: dict[int, list[tuple[int, int, str]]] = defaultdict(list)
    finder, guessed = _Finder(files), 0
    for line, name, answer in zip(table.lines, table.column(heading), said, strict=True):
        matches, shared, whole = finder.find(name)
        if len(matches) > 1:
            raise InputError(
                f"{path}, line {line}: {name[:100]} could be any of {len(matches)} pictures; give its folders too"
            )
        if matches and answer:
            # A path that fits whole beats one that merely ends alike, such as train/cat/1.jpg for test/cat/1.jpg.
            claims[matches[0]].append((shared + (_WHOLE if whole else 0), line, answer))
    answers, unmatched = {}, len(table.lines)
    for index, own in claims.items():
        fit = max(own)[0]
        (_, _, answers[index]), *others = best = [claim for claim in own if claim[0] == fit]
        if lines := [line for _, line, answer in others if folded(answer) != folded(answers[index])]:
            raise InputError(f"{path}, line {lines[0]}: {files[index].name} has another prediction on an earlier line")
        unmatched, guessed = unmatched - len(best), guessed + (fit < _WHOLE)
    if not answers:
        raise InputError(f"{path} names none of the pictures: a path should look like {files[0].name}")
    if unmatched:
        notes.append(f"Rows that name no picture of the data, or have no prediction: {unmatched:,}.")
    if guessed:
        notes.append(
            f"Paths that begin with other folders than the pictures', and were matched by their ends: {guessed:,}."
        )
    return answers


class _Finder:
    def __init__(self, files: Sequence[File]) -> None:
        self.names = {parts_of(file.name): index for index, file in enumerate(files)}
        self.paths = [parts_of(file.path.as_posix()) for file in files]
        self.endings, self.stems = defaultdict(list), defaultdict(list)
        for index, parts in enumerate(self.paths):
            for start in range(len(parts)):
                self.endings[parts[start:]].append(index)
            self.stems[_stem(parts[-1].rpartition(".")[0])].append(index)

    def find(self, name: str) -> tuple[list[int], int, bool]:
        """The pictures that a name may mean, how many of its parts fit, and whether all of them do.

        One from another machine may begin with other folders. It must still end in the whole of the picture's name,
        and must not lie in another split's folder.
        """
        parts = parts_of(name)
        if parts in self.names:
            return [self.names[parts]], len(parts), True
        if parts in self.endings:
            return self.endings[parts], len(parts), True
        if len(parts) == 1 and _stem(parts[0]) in self.stems:
            return self.stems[_stem(parts[0])], 1, True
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


def _stem(name: str) -> str:
    """A number may have lost its leading zeros."""
    return name.lstrip("0") if name.isdecimal() else name
