"""The search for a shortcut does no more work than it needs."""

from dataclasses import replace

import torch

import lacim_core as lacim
from lacim_core.models.plan import Plan
from lacim_core.shortcuts import environments
from lacim_core.system import progress


def test_a_sure_rule_ends_its_round_and_a_second_search_of_the_same_data_is_free(monkeypatch):
    monkeypatch.setattr(environments, "MOST_RULES", 1)
    monkeypatch.setattr(environments, "_last", {})
    train = Plan.of(lacim.Recipe(options={"agreement": "0.98,0.8", "size": 300})).dataset().train

    def search(rows):
        steps, generator = [], torch.Generator().manual_seed(0)
        with progress.listening(lambda what, done, total: steps.append(done)):
            (found,) = environments.search(replace(rows, context=None), 2, generator, [])
        return found.rule.k.tolist(), generator.get_state().tolist(), max(steps, default=0)

    k, state, steps = search(train)
    assert steps == 40 and (torch.tensor(k) == train.context).float().mean() > 0.99
    assert search(train) == (k, state, 0)
    assert search(replace(train, x=train.x.flip(-1)))[2] == 40
