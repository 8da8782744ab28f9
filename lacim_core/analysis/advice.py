"""What to do after the finding: what to collect, which labels to check, and which unlabelled pictures to label
first."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from lacim_core.analysis.survey import Outcome, Survey
from lacim_core.data.inventory import DIGEST_BYTES
from lacim_core.data.pixels import as_tensor
from lacim_core.data.samples import Samples
from lacim_core.data.statistics import mean_score, wilson
from lacim_core.errors import InputError
from lacim_core.readers.images import decode_picture, file_content
from lacim_core.shortcuts import heads, labels, proposals, tags
from lacim_core.shortcuts.cure import STRENGTHS, Cured, Cures, even_weights
from lacim_core.shortcuts.forecast import Forecast
from lacim_core.shortcuts.groups import joined
from lacim_core.shortcuts.parts import Parts
from lacim_core.shortcuts.rules import Rule
from lacim_core.system import progress

ENOUGH = 40  # pictures of a group, for its accuracy to be known within 15 points
MOST_IN_A_POOL = 50_000
_MOST_ADVISED, _AT_ONCE = 6, 64
_BEHIND = 0.05  # A group that is large enough is still worth more pictures if it trails the others by this.
_DOUBTED = 1 / 3  # the chance that a label is wrong, from which it is listed
_SHARPNESS = 8.0  # from a rule's margins to logits


@dataclass(frozen=True, eq=False)
class Advice:
    survey: Survey
    outcome: Outcome

    @cached_property
    def cures(self) -> Cures:
        if self.survey.cures is None or self.survey.pixels.inventory is None:
            raise InputError("advice is for your own pictures on a backbone: leave network and features as they come")
        return self.survey.cures

    @cached_property
    def best(self) -> Cured:
        """The head that leans least on the rule, whatever that costs. It is the best judge of an exception."""
        rules, leading = self.outcome.finding.used, self.outcome.groups and self.outcome.groups.rule
        if leading and leading.decision != "dismissed" and leading.cure != "full":
            rules = [*(own for own in rules if own.id != leading.id), replace(leading, cure="full")]
        return self.cures.of(rules)

    def collect(self) -> list[dict[str, Any]]:
        """The groups that more pictures would help most, the rarest first."""
        forecasts, groups = self.survey.forecasts(self.outcome), self.outcome.groups
        if not forecasts or not groups or groups.rule.decision == "dismissed":
            return []
        listed = sorted(forecasts[1]["groups"], key=lambda own: own["count"])
        wanted = [(own, ENOUGH) for own in listed if own["count"] < ENOUGH]
        if not wanted and listed[0]["accuracy"] < forecasts[1]["usual"]["accuracy"] - _BEHIND:
            wanted = [(listed[0], 2 * listed[0]["count"])]
        return [
            {"label": own["label"], "context": own["context"], "have": own["count"], "want": want}
            | {"sentence": _request(own, want, groups.word)}
            for own, want in wanted[:_MOST_ADVISED]
        ]

    def gain(self) -> str:
        """What the pictures of `collect` would let the user know."""
        forecasts, wanted = self.survey.forecasts(self.outcome), self.collect()
        if not forecasts or not wanted:
            return ""
        after, word = _width(forecasts[1], wanted), forecasts[1]["word"]
        if after is None:
            return "Other groups are as small, so the forecast would still be unknown."
        before = (
            "cannot be known now"
            if forecasts[1]["too_few"]
            else f"is now known within {_width(forecasts[1], [])} points"
        )
        return (
            f"Accuracy if the {word} changes {before}. With them it would be known within about {after} points, "
            "and both models would have more examples that break the shortcut."
        )

    def check(self) -> list[dict[str, Any]]:
        """Training pictures whose label may be wrong, the likeliest first.

        A plain head alone would accuse the exceptions, and a cured one errs more on the usual pictures. So both judge.
        """
        survey, y, classes = self.survey, self.survey.y, self.survey.pixels.spec.classes
        assert survey.pixels.inventory is not None
        cured = self.outcome.cured or self.cures.plain
        if (rule := self.outcome.groups and self.outcome.groups.rule) and rule.basis == "surroundings":
            cured = self.cures.with_strength([], 0 if rule.decision == "dismissed" else STRENGTHS[1])
        # With the classes as common as they are, or a rare class would seem to hold most of the wrong labels.
        first, second = (
            heads.calibrated(own.head, y, torch.ones(len(y))).left_out for own in (self.cures.plain, cured)
        )
        chances = ((first + second) / 2).softmax(1)
        doubt, others = 1 - chances.gather(1, y[:, None])[:, 0], chances.scatter(1, y[:, None], 0).argmax(1)
        rows = doubt.argsort(descending=True, stable=True)[: int((doubt > _DOUBTED).sum())]
        files, alike = survey.pixels.inventory.of(survey.rows[rows]), labels.likeness(chances.log(), y)
        return [
            {"file": file.name, "code": file.code, "label": file.label, "suggested": classes[int(others[row])]}
            | {"doubt": round(float(doubt[row]), 3), "likeness": round(float(alike[row]), 3)}
            for file, row in zip(files, rows.tolist(), strict=True)
        ]

    def weights(self) -> Tensor:
        """For each training row, with a mean of 1: under these the groups count equally, and wrong labels little."""
        groups, y = self.outcome.groups, self.survey.y
        if self.survey.cures is not None:
            return self.best.weight
        is_rule = groups is not None and groups.rule.decision != "dismissed"
        return even_weights(y, joined(y, groups.rule.grouping(y)) if groups and is_rule else y)

    def pool(self, paths: Sequence[Path]) -> tuple[list[dict[str, Any]], dict[str, str]]:
        """Unlabelled pictures, those most likely to break the rule first, and why any were skipped.

        With no rule, the least sure come first. Those that the data already has are left out.
        """
        if len(paths) > MOST_IN_A_POOL:
            raise InputError(f"the pool has {len(paths):,} pictures, and the limit is {MOST_IN_A_POOL:,}")
        head, classes = self.best.head, self.survey.pixels.spec.classes
        kept, x, skipped = self._features(paths)
        if not kept:
            return [], skipped
        chances = (self.cures.standardised(x) @ head.weight + head.bias).softmax(1)
        if rule := self._reader():
            contexts = (_SHARPNESS * rule.scores(x)).softmax(1)
            worth = (chances[:, : len(rule.usual)] * (1 - contexts[:, rule.usual])).sum(1)
        else:
            worth = 1 - chances.amax(1)
        order = worth.argsort(descending=True, stable=True).tolist()
        guesses = chances.argmax(1).tolist()
        return [
            {"file": str(kept[row]), "suggested": classes[guesses[row]], "score": round(float(worth[row]), 4)}
            for row in order
        ], skipped

    def _reader(self) -> Rule | None:
        groups, survey = self.outcome.groups, self.survey
        if groups is None or groups.rule.decision == "dismissed":
            return None
        if groups.rule.rule.description.name != tags.GIVEN:
            return groups.rule.rule
        description = Parts(survey.train.x, survey.parts).description("surroundings")
        return proposals.from_known(description, groups.rule.rule.k, survey.y)

    def _features(self, paths: Sequence[Path]) -> tuple[list[Path], Tensor, dict[str, str]]:
        assert self.survey.pixels.inventory is not None
        side, known = self.survey.pixels.spec.shape[-1], {file.digest for file in self.survey.pixels.inventory.files}
        kept, features, skipped, starts = [], [], {}, range(0, len(paths), _AT_ONCE)
        for start in progress.counted("Looking at the pool", starts, len(starts)):
            pictures = []
            for path in paths[start : start + _AT_ONCE]:
                try:
                    content = file_content(path)
                    if (digest := hashlib.sha256(content).digest()[:DIGEST_BYTES]) not in known:
                        pictures.append(as_tensor(decode_picture(content, str(path), side).image, side))
                        kept.append(path)
                        known.add(digest)
                except InputError as error:
                    skipped[str(path)] = str(error)
            if pictures:
                with progress.listening(lambda *_: None):
                    features.append(self.survey.seen(Samples.unlabelled(torch.stack(pictures))).x)
        return kept, torch.cat(features) if features else torch.zeros(0), skipped


def _request(group: dict[str, Any], want: int, word: str) -> str:
    more = 5 * -(-(want - group["count"]) // 5)
    unnamed = {
        f"usual {word}": f"with their usual {word}",
        f"unusual {word}": f"with another {word} than their usual one",
    }
    where = unnamed.get(group["context"], f"with the {word} “{group['context']}”")
    return f"Add about {more:,} more {group['label']} pictures {where}. You have {group['count'] or 'none'}."


def _width(forecast: Forecast, wanted: list[dict[str, Any]]) -> int | None:
    """Half of the forecast's interval in points, were the groups as large as is wanted."""
    sizes = {(own["label"], own["context"]): own["want"] for own in wanted}
    scores = []
    for group in forecast["groups"]:
        count = sizes.get((group["label"], group["context"]), group["count"])
        if not count:
            return None
        share = 0.5 if group["count"] < ENOUGH and count > group["count"] else group["accuracy"]
        scores.append({"accuracy": share, "interval": wilson(share, count)})
    low, high = mean_score(scores)["interval"]
    return round(50 * (high - low))
