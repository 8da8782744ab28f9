"""What to expect of an audited classifier on new data, by the groups of the data's rule."""

import torch
from torch import Tensor

from lacim_core.analysis import sentences
from lacim_core.analysis.survey import Survey
from lacim_core.auditing.scores import Scored
from lacim_core.data import splits
from lacim_core.data.dataset import Dataset
from lacim_core.data.samples import NOT_RECORDED, Samples
from lacim_core.errors import InputError
from lacim_core.models.plan import Plan
from lacim_core.shortcuts.forecast import Forecast, Groups, forecast

ANSWERS = ("confirm", "dismiss", "tags", "context_words", "context_names")


def forecast_of(plan: Plan, scored: Scored, notes: list[str]) -> Forecast | None:
    """None if the data has no rule, or cannot be surveyed."""
    try:
        survey = Survey.of(plan, plan.dataset())
        outcome = survey.outcome(plan.method_options)
    except InputError as error:
        if any(plan.recipe.options[name] for name in ANSWERS):
            raise
        notes.append(f"Shortcuts were not looked for, since {str(error).removeprefix(f'{plan.data}: ')}.")
        return None
    notes += outcome.notes
    if (groups := outcome.groups) is None:
        return None
    rows, hits = _samples(survey.pixels, scored), torch.from_numpy(~scored.wrong)
    sentence = sentences.of_rule(groups.rule, survey.y, groups.classes, "pictures", outcome.finding.alone)
    return forecast(hits, rows, _columns(survey, groups, rows), groups) | {"sentence": sentence}


def _samples(dataset: Dataset, scored: Scored) -> Samples:
    """Made anew, since a picture that is scored may be in none of the dataset's splits."""
    spec = dataset.spec
    y = torch.from_numpy(splits.codes(scored.labels, spec.classes))
    contexts = [file.context or NOT_RECORDED for file in scored.files]
    context = torch.from_numpy(splits.codes(contexts, spec.contexts)) if spec.contexts else None
    nowhere, weight = torch.full_like(y, -1), torch.ones(len(y))
    keys, subject = torch.tensor(scored.rows), torch.from_numpy(scored.subject)
    return Samples(keys, y, nowhere, subject, weight, context, store=dataset.train.store)


def _columns(survey: Survey, groups: Groups, rows: Samples) -> Tensor:
    """A picture that the rule was found in keeps the group that it was shown in. The rule reads the others."""
    rule, columns = groups.rule.rule, torch.full_like(rows.y, -1)
    shown = dict(zip(survey.rows.x.tolist(), groups.of(survey.y, rule.k, rule.margin).tolist(), strict=True))
    was_shown = torch.isin(rows.x, survey.rows.x)
    columns[was_shown] = torch.tensor([shown[key] for key in rows.x[was_shown].tolist()], dtype=torch.long)
    # A class that has no training picture has no usual context.
    others = ~was_shown & (torch.isin(rows.y, survey.y) | groups.rule.is_known)
    if others.any():
        columns[others] = groups.of(rows.y[others], survey.contexts_of(groups.rule, rows[others]))
    return columns
