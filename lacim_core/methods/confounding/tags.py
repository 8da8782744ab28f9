"""Contexts that the user gives for some inputs, by tags, phrases or a partly filled column, spread to the rest."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import torch
from torch import Tensor

from lacim_core.data.dataset import Dataset
from lacim_core.data.reading import listed_codes
from lacim_core.data.samples import NOT_RECORDED, Samples
from lacim_core.errors import InputError
from lacim_core.methods.confounding import proposals, rules, scouts
from lacim_core.methods.confounding.ridge import Ridge
from lacim_core.methods.confounding.rules import Description, Proposal, Rule
from lacim_core.methods.groups import label_codes
from lacim_core.networks import words

TAGS = r"([^|:\0\n]{1,400}:[0-9a-f, ]{1,200000}(\|(?=.)|$)){0,32}"
PHRASES = r"([^|\0\n]{1,200}(\|[^|\0\n]{1,200}){1,15})?"
FEWEST = 6
OTHERS = "the others"
_READ = 128  # pictures that the phrases are scored on
_PENALTIES = (proposals.PENALTY, 1.0)


@dataclass(frozen=True)
class Tagged:
    names: tuple[str, ...]
    known: Tensor  # (N,) each training row's context, or -1
    others: Samples | None = None  # held-out rows with their contexts, which only help to read the rest


def parsed(text: str) -> dict[str, set[str]]:
    """ "land:1a2b3c4d,5e6f7a8b|water:9c0d1e2f" as each context's files, by their codes."""
    pairs = (part.rpartition(":") for part in text.split("|") if part)
    return {unquote(name).strip(): listed_codes(codes) for name, _, codes in pairs}


def as_text(tags: Mapping[str, set[str]]) -> str:
    return "|".join(f"{quote(name, ' ')}:{','.join(sorted(codes))}" for name, codes in tags.items() if codes)


def are_given(options: Any) -> bool:
    return bool(getattr(options, "tags", "") or getattr(options, "context_words", ""))


def of_column(dataset: Dataset) -> Tagged | None:
    """The training rows' recorded contexts, if some have one."""
    names, context = dataset.spec.contexts, dataset.train.context
    if context is None or not names:
        return None
    known = context.masked_fill(context == names.index(NOT_RECORDED), -1) if NOT_RECORDED in names else context
    return Tagged(names, known) if (known >= 0).sum() >= FEWEST else None


def given(pixels: Dataset, options: Any, data: Path | None, seen: Callable[[Samples], Samples]) -> Tagged | None:
    """What the options say, or else the data's column. `seen` turns rows into what the networks take."""
    if not are_given(options):
        return of_column(pixels)
    phrases, tags = [own.strip() for own in options.context_words.split("|") if own], parsed(options.tags)
    names, held = tuple(dict.fromkeys([*phrases, *tags])), Samples.join([pixels.validation, pixels.test])
    known = _by_phrases(pixels.train, phrases, data) if phrases else torch.full((len(pixels.train),), -1)
    if not tags:
        return Tagged(names, known)
    if (inventory := pixels.inventory) is None:
        raise InputError("option tags: only your own files have the codes that it takes")
    place = {code: names.index(name) for name, codes in tags.items() for code in codes}
    own, other = (torch.tensor([place.get(f.code, -1) for f in inventory.of(rows)]) for rows in (pixels.train, held))
    if max(known.max(), own.max(), other.max()) < 0:
        raise InputError("option tags: none of its codes is that of a file in this data")
    rows = replace(held, context=other)[other >= 0]
    return Tagged(names, torch.where(own < 0, known, own), seen(rows) if len(rows) else None)


def _by_phrases(train: Samples, phrases: list[str], data: Path | None) -> Tensor:
    if len(train.shape) != 3:
        raise InputError("option context_words: phrases describe pictures, and this data has none")
    words.fetch()
    y = label_codes(train.y)
    rows = torch.multinomial(1 / y.bincount()[y], min(_READ, len(y)), generator=torch.Generator().manual_seed(0))
    scores = words.of_pictures(train[rows].loaded().x, data) @ words.of_phrases(phrases).T
    # Some phrases suit every picture better than others do.
    return torch.full_like(y, -1).index_put((rows,), (scores - scores.mean(0)).argmax(1))


def spread(train: Samples, tagged: Tagged, parts: int) -> Proposal:
    """The rule that agrees best with tags that it was not fitted to. A lone context is set against its classes."""
    y, known, names, others = label_codes(train.y), tagged.known, tagged.names, tagged.others
    rows = (known >= 0).nonzero()[:, 0]
    k, labels = known[rows], y[rows]
    if others is not None and others.context is not None:
        k, labels = torch.cat([others.context, k]), torch.cat([label_codes(others.y), labels])
    if len(k) < FEWEST:
        raise InputError(f"only {len(k)} files have a context, and it takes {FEWEST} to spread it: tag more")
    if len(k.unique()) == 1:
        if not len(rest := ((known < 0) & torch.isin(y, labels)).nonzero()[:, 0]):
            raise InputError(f"only the context {names[int(k[0])]} is given: tag some pictures with another")
        rest = rest[:: len(rest) // max(4 * len(k), 40) + 1]
        rows, k = torch.cat([rows, rest]), torch.cat([k, torch.full_like(rest, len(names))])
        labels, names = torch.cat([labels, y[rest]]), (*names, OTHERS)
    present, k = k.unique(return_inverse=True)
    cell = labels * len(present) + k
    weight = 1 / (cell.bincount()[cell] + 1)
    tried = []
    for description in reversed(rules.of_features(train.x, parts).values()) if parts else scouts.plain(train):
        values = description.values[rows]
        if others is not None:
            values = torch.cat([others.mapped(description.describe)[0][:, description.columns], values])
        for rule, guesses in _readings(description, values, k, weight, y):
            tried.append((round(float((guesses == k).float() @ weight / weight.sum()), 2), rule))
    agreement, rule = max(tried, key=lambda own: own[0])
    sides = torch.where(known < 0, rule.k, torch.searchsorted(present, known))
    rule = replace(rule, k=sides, margin=rule.margin.masked_fill(known >= 0, torch.inf))
    measures = {"strength": rules.strength(sides, y), "agreement": agreement, "tagged": len(k)}
    return Proposal("tags", rule, "tags", True, measures=measures, names=tuple(names[own] for own in present))


def _readings(
    description: Description, values: Tensor, k: Tensor, weight: Tensor, y: Tensor
) -> Iterator[tuple[Rule, Tensor]]:
    """Rules from the tagged rows' `values`, each with its guesses of them. The first has settled on the whole set."""
    few, sides = Ridge(values, weight), int(k.max()) + 1
    for penalty in _PENALTIES:
        fit = proposals.by_nearest_mean(few.fit(k, sides, penalty), k)
        direct = Rule.of(description, replace(fit, held_out=fit.scores(description.values)), y)
        if penalty == _PENALTIES[0]:
            rule = proposals.settled(description, Ridge(description.values, torch.ones(len(y))), direct.k, y)
            if rule and rule.sides == sides:
                yield rule, (values @ rule.weight + rule.bias).argmax(1)
        yield direct, fit.held_out.argmax(1)
