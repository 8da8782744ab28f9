"""One dataset's rules, from the finding to the forecast. The Shortcuts page, its command and training all use this."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from lacim_core.data.dataset import Dataset
from lacim_core.data.samples import Samples
from lacim_core.models.embedding import with_surroundings
from lacim_core.models.plan import Plan
from lacim_core.networks.describing import Backbone
from lacim_core.shortcuts import finding, forecast, proposals, scouts, tags
from lacim_core.shortcuts.answers import Answers, ids
from lacim_core.shortcuts.cure import Cured, Cures
from lacim_core.shortcuts.finding import Finding
from lacim_core.shortcuts.forecast import Forecast, Groups
from lacim_core.shortcuts.groups import label_codes
from lacim_core.shortcuts.parts import Parts
from lacim_core.shortcuts.rules import Proposal, strength
from lacim_core.shortcuts.saved import Saved
from lacim_core.shortcuts.verdict import Verdict
from lacim_core.system.devices import CPU

COLUMN = "column"  # the id of the rule that the data's own contexts make


@dataclass(frozen=True, eq=False)
class Outcome:
    """What comes of a survey under one set of options."""

    finding: Finding
    groups: Groups | None  # of the forecast
    cured: Cured | None  # the head, where heads are solved
    notes: tuple[str, ...] = ()

    def without_head(self) -> "Outcome":
        return replace(self, finding=self.finding.without("free"), cured=None)

    def rule(self, id: str) -> Proposal | None:
        return next((own for own in self.finding.proposals if own.id == id), None)


@dataclass(frozen=True, eq=False)
class Survey:
    plan: Plan
    pixels: Dataset
    backbone: Backbone | None
    generator: torch.Generator  # Training goes on with it.
    saves_rules: bool = True  # whether numbered rules are kept, and those that were shown before are taken up

    @classmethod
    def of(cls, plan: Plan, dataset: Dataset, device: torch.device = CPU) -> "Survey":
        return cls(plan, dataset, plan.backbone(device), torch.Generator().manual_seed(plan.recipe.seed))

    @cached_property
    def rows(self) -> Samples:
        """Those that rules are found in: the training rows, and then any validation rows that a solved head gets."""
        solves = self.backbone is not None and self.backbone.in_parts and self.pixels.spare_validation
        return Samples.join([self.pixels.train, self.pixels.validation]) if solves else self.pixels.train

    @cached_property
    def train(self) -> Samples:
        """The `rows` as rules read them."""
        return self.seen(self.rows)

    @cached_property
    def y(self) -> Tensor:
        return label_codes(self.rows.y)

    @cached_property
    def parts(self) -> int:
        """How many parts a row of features has, or 0 if it is not in parts."""
        if self.backbone is None or not self.backbone.in_parts:
            return 0
        return self.train.shape[0] * self.backbone.parts // self.backbone.width

    @cached_property
    def cures(self) -> Cures | None:
        if not self.parts:
            return None
        penalty, classes = getattr(self.plan.method_options, "penalty", 0), len(self.pixels.spec.classes)
        return Cures(Parts(self.train.x, self.parts), self.y, self.rows.subject, classes, penalty)

    def seen(self, rows: Samples) -> Samples:
        return with_surroundings(self.backbone, rows, self.plan.data) if self.backbone else rows

    def outcome(self, options: Any, everything: bool = False) -> Outcome:
        """As training with a method's `options` has it. `everything` adds the rules that only the user can vouch for.

        A method without an anchor ignores nothing, but is measured by the same groups.
        """
        anchor, spec = getattr(options, "anchor", "none"), self.pixels.spec
        answers = options if anchor != "none" and isinstance(options, Answers) else Answers()
        given, notes = self._given(options) if anchor not in ("none", "learned") else ([], ())
        # A context that goes with the label explains how the environments differ. Built-in data has no other.
        explained = any(own.used and (own.goes_with_label or not self.plan.source.own_data) for own in given)
        searches = not explained and (anchor != "none" or self.parts > 0)
        found = self._found if searches else self._found_without_environments
        if everything or any(id.startswith("whole") for id in ids(f"{answers.confirm},{answers.dismiss}")):
            found = found.with_rules(*self._in_the_whole)
        found = found.with_rules(*given).decided(answers, self.y)
        leading, column = found.leading, self._column if self._column and self._column.used else None
        if column and not (leading and leading.is_known) and (column.goes_with_label or not leading):
            leading = column
        groups = Groups(leading, spec.classes) if leading and spec.classes else None
        if anchor == "none":
            found = found.without("full", "free")
        cured = self.cures.of(found.used) if self.cures else None
        return Outcome(found if cured and cured.strength else found.without("free"), groups, cured, notes)

    def contexts_of(self, proposal: Proposal, rows: Samples) -> Tensor:
        """(N,) of held-out rows: as recorded, or else as the rule reads them. It is -1 where neither can say."""
        read = proposal.rule.description.name != tags.GIVEN
        found = self.seen(rows).mapped(proposal.rule.apply)[0] if read else torch.full((len(rows),), -1)
        if proposal.id != COLUMN:
            return found
        names = self.pixels.spec.contexts
        places = torch.tensor([proposal.names.index(name) if name in proposal.names else -1 for name in (*names, None)])
        recorded = tags.recorded(rows, names)
        return torch.where(recorded < 0, found, places[recorded])

    def forecast(self, groups: Groups, left_out: Tensor | None, validation: Tensor | None = None) -> Forecast:
        """From the (N, classes) logits of fits that left each of the `rows` out, or those of the validation rows."""
        rule, parts = groups.rule.rule, []
        if left_out is not None:
            parts.append(_answered(self.rows[: len(left_out)], left_out, groups.of(self.y, rule.k, rule.margin)))
        if validation is not None:
            rows = self.pixels.validation
            parts.append(_answered(rows, validation, groups.of(rows.y, self.contexts_of(groups.rule, rows))))
        rows = Samples.join(parts)
        assert rows.context is not None
        return forecast.forecast(rows.x, rows, rows.context, groups)

    def forecasts(self, outcome: Outcome) -> list[Forecast] | None:
        """For the plain model and for LaCIM, where both are solved and so can be had before training."""
        if not (self.cures and outcome.cured and outcome.groups):
            return None
        return [self.forecast(outcome.groups, own.head.left_out) for own in (self.cures.plain, outcome.cured)]

    def verdict(self, outcome: Outcome) -> Verdict | None:
        forecasts = self.forecasts(outcome)
        return Verdict.of(forecasts, cured=1 if outcome.finding.used else None) if forecasts else None

    @cached_property
    def _saved(self) -> Saved | None:
        inventory, data = self.pixels.inventory, self.plan.data
        return Saved.of(data, inventory.of(self.rows)) if inventory and data and self.saves_rules else None

    @cached_property
    def _found_without_environments(self) -> Finding:
        on_ridge = self.plan.method_options.network == "ridge" and self.pixels.spec.of_heads
        return finding.find(self.train, self.generator, self.parts, on_ridge, compare=False)

    @cached_property
    def _found(self) -> Finding:
        found = finding.find(self.train, self.generator, self.parts, self.pixels.spec.of_heads)
        if not (saved := self._saved):
            return found
        rules = (saved.identified(own, "env") if own.basis == "environments" else own for own in found.proposals)
        return replace(found, proposals=tuple(rules))

    @cached_property
    def _in_the_whole(self) -> list[Proposal]:
        """Once shown they are kept, and only new files are sorted into them."""

        def proposal(id: str, rule: Any) -> Proposal:
            return Proposal(id, rule, "whole", "none", measures={"strength": strength(rule.k, self.y)})

        saved = self._saved
        if saved and (shown := saved.known("whole")):
            descriptions = finding.descriptions_of(self.train, self.parts) if self.parts else scouts.plain(self.train)
            description = descriptions[-1]
            found = [proposal(id, proposals.from_known(description, k, self.y)) for id, k in shown.items()]
            for own in found:
                saved.keep(own.id, own.rule.k)
            return found
        known = [own.rule for own in self._found.proposals if own.basis != "surroundings" or own.used]
        rules = proposals.in_the_whole(finding.descriptions_of(self.train, self.parts), self.y, known)
        found = [proposal(f"whole{number}", rule) for number, rule in enumerate(rules, 1)]
        return [saved.issued_to(own, "whole") for own in found] if saved else found

    @cached_property
    def _column(self) -> Proposal | None:
        if not tags.of_column(self.pixels):
            return None
        known = tags.recorded(self.rows, names := self.pixels.spec.contexts)
        is_whole = bool((known >= 0).all())
        return tags.spread(self.rows if is_whole else self.train, tags.Tagged(names, known), self.parts, COLUMN)

    def _given(self, options: Any) -> tuple[list[Proposal], tuple[str, ...]]:
        """The contexts that the user gave, by options and in the data. Neither hides the other, or any rule."""
        column = [self._column] if self._column else []
        if not tags.are_given(options):
            return column, ()
        spare = len(self.rows) > len(self.pixels.train)
        held = self.pixels.test if spare else Samples.join([self.pixels.validation, self.pixels.test])
        tagged = tags.by_options(self.rows, held, self.pixels.inventory, options, self.plan.data)
        tagged = replace(tagged, others=tagged.others and self.seen(tagged.others))
        return [tags.spread(self.train, tagged, self.parts), *column], tagged.notes


def _answered(rows: Samples, logits: Tensor, column: Tensor) -> Samples:
    """With whether each was answered rightly in place of its input, and its group's column as its context."""
    return replace(rows, x=logits.argmax(1) == rows.y, context=column[: len(rows)], store=None)
