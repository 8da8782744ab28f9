"""What a run found of shortcuts, and what to expect of its model, as parts of its result."""

from copy import deepcopy
from dataclasses import replace
from typing import Any, cast

import torch
from torch import Tensor

from lacim_core.analysis import shortcut
from lacim_core.analysis.survey import COLUMN
from lacim_core.data.samples import Samples
from lacim_core.models.model import Model
from lacim_core.models.results import Result
from lacim_core.networks.ridge import RidgeEncoder
from lacim_core.shortcuts.forecast import Forecast, shares_shortcut
from lacim_core.training.loop import Trainer

PAPER_NOTE = (
    "This is the paper's objective alone, which does not remove a shortcut. For the cure, name no method, or set "
    "anchor=auto."
)


def of(trainer: Trainer, model: Model) -> Result:
    found: dict[str, Any] = dict(model.method.findings)
    rules = trainer.outcome.finding.proposals
    told_only = [own.id for own in rules] == [COLUMN] and not model.source.own_data
    if model.method.balancer and not told_only:
        found["shortcut"] = _shortcut(trainer, model)
    if trainer.survey.cures and model.recipe.method == "linear" and not trainer.outcome.finding.used:
        found["penalty"] = trainer.survey.cures.penalty / trainer.survey.cures.x.shape[1]
    return cast(Result, found | {"forecast": _forecast(trainer, model)})


def notes(trainer: Trainer) -> list[str]:
    is_paper = trainer.plan.anchor == "none" and trainer.plan.recipe.method in ("lacim-d", "lacim-ds", "lacim-rex")
    return [*trainer.outcome.notes, *([PAPER_NOTE] if is_paper and trainer.plan.source.kind != "vectors" else [])]


def _shortcut(trainer: Trainer, model: Model) -> dict[str, Any]:
    survey, outcome = trainer.survey, trainer.outcome
    splits = ("test",) if trainer.left_out_validation else ("validation", "test")
    held = Samples.join([replace(getattr(trainer.pixels, split), ds=None, truth=None, mask=None) for split in splits])
    answers = torch.cat([model.over(getattr(trainer.dataset, split), model.logits).argmax(1) for split in splits])
    rules = [
        shortcut.illustrated(survey, outcome, own, held, answers) if own.used or own.basis != "whole" else own.to_json()
        for own in outcome.finding.proposals
    ]
    anchor = "recorded" if model.told_context else "learned"
    return {"anchor": anchor, "ignored": bool(outcome.finding.used)} | outcome.finding.to_json() | {"rules": rules}


def _forecast(trainer: Trainer, model: Model) -> Forecast | None:
    survey, outcome, test = trainer.survey, trainer.outcome, trainer.pixels.test
    if (groups := outcome.groups) is None:
        return None
    if both := survey.forecasts(outcome):
        found = both[1] | {"plain": both[0]}
    else:
        found = survey.forecast(groups, _left_out(trainer, model), model.over(trainer.dataset.validation, model.logits))
    rule, k = groups.rule.rule, survey.contexts_of(groups.rule, test)
    follows = (k == rule.usual[test.y.clamp_max(len(rule.usual) - 1)])[k >= 0].float()
    trained = float(rule.follows(survey.y).float().mean())
    shared = not len(follows) or shares_shortcut(trained, float(follows.mean()), len(follows), rule.contexts)
    return found | {"test_shares_shortcut": shared and groups.rule.goes_with_label}


@torch.no_grad()
def _left_out(trainer: Trainer, model: Model) -> Tensor | None:
    """A ridge encoder in training gives each scan the scores of the fit without its subject."""
    if not isinstance(model.method.encoder, RidgeEncoder):
        return None
    method = deepcopy(model.method)
    method.encoder.train()
    return trainer.dataset.train.mapped(lambda x: method(x.to(model.device)).cpu())[0]
