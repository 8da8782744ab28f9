"""Contexts that the user gives for some inputs, by tags, phrases or a partly filled column, spread to the rest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import torch
from torch import Tensor

from lacim_core.data.dataset import Dataset
from lacim_core.data.inventory import Inventory
from lacim_core.data.reading import listed_codes
from lacim_core.data.samples import NOT_RECORDED, Samples
from lacim_core.errors import InputError
from lacim_core.networks import words
from lacim_core.shortcuts import heads, proposals, rules, scouts
from lacim_core.shortcuts.groups import counts, label_codes
from lacim_core.shortcuts.parts import Parts
from lacim_core.shortcuts.ridge import Ridge
from lacim_core.shortcuts.rules import Description, Proposal, Rule

TAGS = r"([^|:\0\n]{1,400}:[0-9a-f, ]{1,200000}(\|(?=.)|$)){0,32}"
PHRASES = r"([^|\0\n]{1,200}(\|[^|\0\n]{1,200}){1,15})?"
FEWEST = 6
OTHERS = "the others"
_READ = 128  # pictures that the phrases are scored on
GIVEN = "what was given"  # the description of a rule that reads nothing from the inputs
_READ_FROM = ("surroundings", "whole")
_FEWEST_TAGS = 2  # of a class in one context
_LEARNED = 0.5  # of the way from chance to every tag, that a rule must get right without having seen them
_PENALTIES = (proposals.PENALTY, 1.0)


@dataclass(frozen=True)
class Tagged:
    names: tuple[str, ...]
    known: Tensor  # (N,) each training row's context, or -1
    others: Samples | None = None  # held-out rows with their contexts, which only help to read the rest
    notes: tuple[str, ...] = ()


def parsed(text: str) -> dict[str, set[str]]:
    """ "land:1a2b3c4d,5e6f7a8b|water:9c0d1e2f" as each context's files, by their codes."""
    pairs = (part.rpartition(":") for part in text.split("|") if part)
    return {unquote(name).strip(): listed_codes(codes) for name, _, codes in pairs}


def as_text(tags: Mapping[str, set[str]]) -> str:
    return "|".join(f"{quote(name, ' ')}:{','.join(sorted(codes))}" for name, codes in tags.items() if codes)


def are_given(options: Any) -> bool:
    return bool(getattr(options, "tags", "") or getattr(options, "context_words", ""))


def recorded(rows: Samples, names: Sequence[str]) -> Tensor:
    """(N,) each row's recorded context, or -1."""
    if rows.context is None or not names:
        return torch.full((len(rows),), -1)
    if NOT_RECORDED not in names:
        return rows.context
    return rows.context.masked_fill(rows.context == names.index(NOT_RECORDED), -1)


def of_column(dataset: Dataset) -> Tagged | None:
    """The training rows' recorded contexts, if some have one."""
    known = recorded(dataset.train, dataset.spec.contexts)
    return Tagged(dataset.spec.contexts, known) if (known >= 0).sum() >= FEWEST else None


def by_options(train: Samples, held: Samples, inventory: Inventory | None, options: Any, data: Path | None) -> Tagged:
    """From the tags and phrases. A file's tag wins over what the phrases make of it."""
    phrases, tags = [own.strip() for own in options.context_words.split("|") if own], parsed(options.tags)
    names = tuple(dict.fromkeys([*phrases, *tags]))
    known = _by_phrases(train, phrases, data) if phrases else torch.full((len(train),), -1)
    if not tags:
        return Tagged(names, known)
    if inventory is None:
        raise InputError("option tags: only your own files have the codes that it takes")
    place = {code: names.index(name) for name, codes in tags.items() for code in codes}
    if len(place) < sum(map(len, tags.values())):
        twice = next(code for code in place if sum(code in codes for codes in tags.values()) > 1)
        raise InputError(f"option tags: the file {twice} has two contexts")
    own, other = (torch.tensor([place.get(file.code, -1) for file in inventory.of(rows)]) for rows in (train, held))
    if max(own.max(), other.max()) < 0:
        raise InputError("option tags: none of its codes is that of a file in this data")
    lost = sorted(place.keys() - {file.code for file in inventory.files})
    notes = []
    if lost:
        notes.append(f"Tags that match no file in this data, and were not used: {len(lost):,}, such as {lost[0]}.")
    if phrases:
        notes.append("Both phrases and tags were given. A tagged file keeps its tag.")
    rows = replace(held, context=other)[other >= 0]
    return Tagged(names, torch.where(own < 0, known, own), rows if len(rows) else None, tuple(notes))


def _by_phrases(train: Samples, phrases: list[str], data: Path | None) -> Tensor:
    if len(train.shape) != 3:
        raise InputError("option context_words: phrases describe pictures, and this data has none")
    words.fetch()
    y = label_codes(train.y)
    rows = torch.multinomial(1 / y.bincount()[y], min(_READ, len(y)), generator=torch.Generator().manual_seed(0))
    scores = words.of_pictures(train[rows].loaded().x, data) @ words.of_phrases(phrases).T
    # Some phrases suit every picture better than others do.
    return torch.full_like(y, -1).index_put((rows,), (scores - scores.mean(0)).argmax(1))


def spread(train: Samples, tagged: Tagged, parts: int, id: str = "tags") -> Proposal:
    """The rule that agrees best with tags that it was not fitted to. A lone context is set against its classes.

    It is in doubt, and not used, if the tags cannot tell their contexts from the classes, or cannot be learned.
    """
    y, known, names, others = label_codes(train.y), tagged.known, tagged.names, tagged.others
    if (known >= 0).all():
        return _as_given(known, y, names, id)
    rows = (known >= 0).nonzero()[:, 0]
    k, labels = known[rows], y[rows]
    if others is not None and others.context is not None:
        k, labels = torch.cat([others.context, k]), torch.cat([label_codes(others.y), labels])
    if (count := len(k)) < FEWEST:
        raise InputError(f"only {len(k)} files have a context, and it takes {FEWEST} to spread it: tag more")
    if lone := len(k.unique()) == 1:
        if not len(rest := ((known < 0) & torch.isin(y, labels)).nonzero()[:, 0]):
            raise InputError(f"only the context {names[int(k[0])]} is given: tag some pictures with another")
        rest = rest[:: len(rest) // max(4 * len(k), 40) + 1]
        rows, k = torch.cat([rows, rest]), torch.cat([k, torch.full_like(rest, len(names))])
        labels, names = torch.cat([labels, y[rest]]), (*names, OTHERS)
    present, k = k.unique(return_inverse=True)
    cell = labels * len(present) + k
    # Only a class that is tagged in two contexts shows what a context is, apart from the class.
    contrasts = ((counts(k, labels, len(present)) >= _FEWEST_TAGS).sum(1) > 1)[labels]
    weight, tried = 1 / (cell.bincount()[cell] + 1), []
    described = [Parts(train.x, parts).description(name) for name in _READ_FROM] if parts else scouts.plain(train)
    for description in described:
        values = description.values[rows]
        if others is not None:
            values = torch.cat([others.mapped(description.describe)[0][:, description.columns], values])
        for rule, guesses in _readings(description, values, k, weight * torch.where(contrasts, 1, 0.05), y):
            tried.append((round(float((guesses == k).float() @ weight / weight.sum()), 2), rule))
    agreement, rule = max(tried, key=lambda own: own[0])
    contexts = torch.where(known < 0, rule.k, torch.searchsorted(present, known))
    usual, margin = rules.usual_contexts(contexts, y, rule.contexts), rule.margin.masked_fill(known >= 0, torch.inf)
    rule = replace(rule, k=contexts, margin=margin, usual=usual)
    measures = {"strength": rules.strength(contexts, y), "agreement": agreement, "tagged": count}
    # What is left of a lone context's classes holds more of it, so those cannot all be read as the others.
    least = 1 / len(present) + (1 - 1 / len(present)) * (_LEARNED / 2 if lone else _LEARNED)
    doubt = "contrast" if not contrasts.any() else "unlearned" if agreement < least else ""
    names = tuple(names[own] for own in present)
    return Proposal(id, rule, "tags", "none" if doubt else "full", doubt, measures, names=names)


def _as_given(k: Tensor, y: Tensor, names: tuple[str, ...], id: str) -> Proposal:
    """Every row has its context, so nothing is read from the inputs."""
    contexts = max(int(k.max()) + 1, len(names) - (NOT_RECORDED in names[-1:]))
    description = Description(GIVEN, lambda x: x.new_zeros(len(x), 0), slice(None), torch.zeros(len(k), 0))
    margin, usual = torch.full((len(k),), torch.inf), rules.usual_contexts(k, y, contexts)
    rule = Rule(description, torch.zeros(0, contexts), torch.zeros(contexts), k, margin, usual)
    return Proposal(id, rule, "tags", "full", measures={"strength": rules.strength(k, y)}, names=names[:contexts])


def _readings(
    description: Description, values: Tensor, k: Tensor, weight: Tensor, y: Tensor
) -> Iterator[tuple[Rule, Tensor]]:
    """Rules from the tagged rows' `values`, each with its guesses of them. The first has settled on the whole set."""
    contexts, fold = int(k.max()) + 1, heads.folds(torch.arange(len(k)), k)
    masks = [torch.ones_like(k, dtype=torch.bool), *(fold != index for index in fold.unique())]
    ridges = [Ridge(values[mask], weight[mask]) for mask in masks]
    for penalty in _PENALTIES:
        fits = []
        for ridge, mask in zip(ridges, masks, strict=True):
            # By the fit's own scores. With so few rows its left-out ones lean the wrong way, and would turn it round.
            fit = ridge.fit(k[mask], contexts, penalty)
            fits.append(proposals.by_nearest_mean(replace(fit, held_out=fit.scores(values[mask])), k[mask]))
        guesses = torch.zeros_like(k)
        for fit, mask in zip(fits[1:], masks[1:], strict=True):
            guesses[~mask] = fit.scores(values[~mask]).argmax(1)
        direct = Rule.of(description, replace(fits[0], held_out=fits[0].scores(description.values)), y)
        if penalty == _PENALTIES[0]:
            rule = proposals.settled(description, Ridge(description.values, torch.ones(len(y))), direct.k, y)
            if rule and rule.contexts == contexts:
                yield rule, (values @ rule.weight + rule.bias).argmax(1)
        yield direct, guesses
