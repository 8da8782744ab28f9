"""Rules that are proposed without environments, the user's decisions and tags, and what training does with them."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

import lacim_core as lacim
from lacim_core.analysis.evaluation import measure
from lacim_core.analysis.report import describe_shortcut
from lacim_core.analysis.shortcut import illustrated
from lacim_core.data.dataset import Dataset
from lacim_core.data.samples import NOT_RECORDED, DataSpec, Samples
from lacim_core.methods.confounding import rules, tags
from lacim_core.methods.confounding.confounder import Confounder, Decisions, find_confounder
from lacim_core.models.plan import Plan
from lacim_core.training.loop import Trainer
from support import finish, trainer_for, two_cues

WIDTH = 24


def folder(rate=0.94, classes=2, contexts=2, on_subject=False, size=500, echo=0.3):
    """Features of the whole, the subject and the surroundings. Each part has an `echo` of what lies in the other."""
    generator = torch.Generator().manual_seed(0)
    of_class, of_context = torch.randn(2, 8, WIDTH, generator=generator)

    def rows(count, rate, start, environment):
        y = torch.arange(count) % classes
        other = torch.randint(1, contexts, (count,), generator=generator)
        k = (y + other * (torch.rand(count, generator=generator) > rate)) % contexts
        subject, around = 0.45 * of_class[y], torch.zeros(count, WIDTH)
        (subject if on_subject else around).add_(1.5 * of_context[k])
        x = torch.cat([subject + around, subject + echo * around, around + echo * subject], 1)
        x += torch.randn(x.shape, generator=generator)
        place, ones = torch.full_like(y, environment), torch.ones(count)
        return Samples(x, y, place, start + torch.arange(count), ones, k, ones[:, None])

    names = tuple(f"y{i}" for i in range(classes)), tuple(f"k{i}" for i in range(contexts))
    spec = DataSpec((3 * WIDTH,), *names, ("All",), ("one",), ((1.0,),), features=3 * WIDTH, parts=3)
    return Dataset(spec, rows(size, rate, 0, 0), rows(60, rate, 10**4, 0), rows(800, 1 / contexts, 10**5, -1))


def found_in(dataset):
    return find_confounder(replace(dataset.train, context=None), len(dataset.spec.classes), torch.Generator(), 3)


def purity(k, truth):
    return float(rules.counts(k, truth, int(k.max()) + 1).amax(0).sum() / len(k))


def trained(dataset, method="", **options):
    plan = Plan.of(lacim.Recipe("images", method, options={"steps": 150, "learning_rate": 0.01} | options))
    with pytest.MonkeyPatch.context() as patch:  # The rows are features already.
        patch.setattr(Plan, "backbone", lambda *_: None)
        model = finish(Trainer(plan, dataset, torch.device("cpu"))).model()
        return model, measure(model, dataset.test)["worst_group_accuracy"], illustrated(model, dataset)


@pytest.mark.parametrize(("classes", "contexts"), [(2, 2), (6, 2), (6, 3), (4, 4)])
def test_the_surroundings_give_the_context_for_any_number_of_classes_and_sides(classes, contexts):
    dataset = folder(classes=classes, contexts=contexts)
    (rule,) = (found := found_in(dataset)).used
    assert (rule.id, rule.rule.sides, found.status) == ("surroundings", contexts, "found")
    assert purity(rule.rule.k, dataset.train.context) > 0.99
    assert purity(rule.rule.apply(dataset.test.x), dataset.test.context) > 0.99


def test_surroundings_that_say_nothing_of_the_label_are_left_alone():
    assert not found_in(folder(rate=0.5)).used


def test_surroundings_that_only_echo_the_subject_are_left_alone():
    dataset = folder(rate=1, on_subject=True, echo=0.25)
    assert not found_in(dataset).used


def shaded(tilt):
    """Surroundings that vary by degrees, as when a subject fills more or less of its picture, and lean to a class."""
    dataset, generator = folder(rate=0.5), torch.Generator().manual_seed(2)
    x, y = dataset.train.x, dataset.train.y
    degree = torch.randn(len(y), generator=generator) + tilt * (2 * y - 1)
    around = torch.randn(len(y), WIDTH, generator=generator) + degree[:, None] * torch.randn(WIDTH, generator=generator)
    x[:, 2 * WIDTH :] = around
    return dataset


def test_a_weak_rule_in_the_surroundings_waits_unless_its_sides_lie_apart():
    found = found_in(shaded(0.5))
    assert (found.status, found.proposals[0].id, found.used) == ("proposed", "surroundings", [])
    assert [own.id for own in found.decided(Decisions("surroundings")).used] == ["surroundings"]
    for dataset in (shaded(1.3), folder(rate=0.7), folder(rate=0.6, classes=4, contexts=4)):
        assert [own.id for own in found_in(dataset).used] == ["surroundings"]


def test_a_rule_on_the_subject_waits_and_confirming_it_cures_it():
    dataset = folder(on_subject=True)
    first = (found := found_in(dataset)).proposals[0]
    assert (found.status, first.id, first.used) == ("proposed", "whole1", False)
    assert purity(first.rule.k, dataset.train.context) > 0.98
    _, waiting, said = trained(dataset, anchor="learned")
    assert "discounted nothing" in describe_shortcut(said)
    model, confirmed, said = trained(dataset, confirm="whole1")
    assert confirmed > 0.8 > waiting + 0.2 and "You confirmed" in describe_shortcut(said)
    assert model.recipe.options["anchor"] == "learned"


@pytest.mark.parametrize(("strength", "confirm", "used"), [(0.3, "whole1", 1), (0.6, "whole1", 2), (0.3, "", 1)])
def test_weak_surroundings_give_way_to_a_far_stronger_rule_that_is_confirmed(strength, confirm, used):
    (around,) = found_in(folder()).used
    whole = replace(around, id="whole1", basis="whole", used=False, measures={"strength": 0.9})
    found = Confounder((replace(around, measures={"strength": strength}), whole))
    ids = [own.id for own in found.decided(Decisions(confirm)).used]
    assert len(ids) == used and ids[-1] == (confirm or "surroundings")
    assert len(found.decided(Decisions("whole1,surroundings")).used) == 2


@pytest.mark.parametrize("method", ["lacim-d", "lacim-ds", "linear"])
def test_the_surroundings_are_discounted_unless_dismissed(method):
    dataset = folder()
    _, cured, said = trained(dataset, method, anchor="learned")
    _, dismissed, other = trained(dataset, method, anchor="learned", dismiss="surroundings")
    assert cured > max(0.8, dismissed + 0.05)
    assert "dismiss=surroundings" in describe_shortcut(said) and other["shortcut"]["status"] == "dismissed"


def in_two_environments(dataset):
    """The first has no exceptions."""
    train = dataset.train
    place = ((train.context != train.y) | (torch.arange(len(train)) % 4 < 2)).long()
    spec = replace(dataset.spec, environments=("A", "B"), environment_ds=((1.0,), (1.0,)))
    return replace(dataset, spec=spec, train=replace(train, environment=place))


def test_a_shortcut_that_the_environments_show_more_plainly_than_the_surroundings_is_one_rule():
    dataset = in_two_environments(folder(rate=0.92, size=900))
    dataset.train.x[:, 2 * WIDTH :] += 4 * torch.randn(900, WIDTH, generator=torch.Generator().manual_seed(1))
    (rule,) = found_in(dataset).used
    assert rule.id == "env1" and purity(rule.rule.k, dataset.train.context) > 0.99


@pytest.mark.parametrize("method", ["", "lacim-anchored", "erm-adjusted"])
def test_an_environment_without_exceptions_is_made_up_for_by_the_other(method):
    dataset = in_two_environments(folder())
    plan = Plan.of(lacim.Recipe("images", method))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Plan, "backbone", lambda *_: None)
        train = Trainer(plan, dataset, torch.device("cpu")).train
    assert float(train.weight[train.context != train.y].sum() / train.weight.sum()) == pytest.approx(0.5, abs=0.05)


def test_s_cannot_read_the_surroundings_and_z_cannot_read_the_subject():
    dataset = folder()
    for method in ("lacim-d", "lacim-ds"):
        encode, x = trained(dataset, method, anchor="learned", steps=3)[0].method.encode, dataset.test.x[:4]
        subject, around = (torch.eye(3).repeat_interleave(WIDTH, 1)[part] for part in (1, 2))
        assert torch.allclose(encode(x)[0], encode(x + around)[0]) and torch.allclose(
            encode(x)[1], encode(x + subject)[1]
        )
        assert not torch.allclose(encode(x)[1], encode(x + around)[1])


def test_with_no_method_the_context_is_used_if_training_rows_have_one():
    dataset = folder()
    blank = replace(dataset.train, context=torch.full_like(dataset.train.y, 2))
    only_scored = replace(dataset, spec=replace(dataset.spec, contexts=("k0", "k1", NOT_RECORDED)), train=blank)
    plan = Plan.of(lacim.Recipe("images"))
    assert [plan.for_data(own).anchor for own in (dataset, only_scored)] == ["recorded", "learned"]
    assert (plan.recipe.method, Plan.of(lacim.Recipe("images", "lacim-d")).anchor) == ("lacim-d", "none")


def test_a_handful_of_exceptions_is_enough_when_the_context_is_told():
    dataset = folder(rate=0.97, size=300)
    assert trained(dataset)[1] > max(0.78, trained(dataset, "linear")[1] + 0.1)


@pytest.mark.parametrize("on_subject", [False, True])
def test_a_partly_filled_column_is_spread_to_the_rest(on_subject):
    dataset = folder(on_subject=on_subject)
    train, spec = dataset.train, replace(dataset.spec, contexts=("k0", "k1", NOT_RECORDED))
    partly = replace(train, context=train.context.masked_fill(torch.arange(len(train)) >= 60, 2))
    model, worst, said = trained(replace(dataset, spec=spec, train=partly))
    (rule,) = model.method.anchor.confounder.used
    assert rule.names == ("k0", "k1") and (rule.rule.k == train.context).float().mean() > 0.98
    assert worst > 0.8 and "spread to the rest" in describe_shortcut(said)


def test_one_context_alone_is_set_against_the_rest_of_its_class():
    train = folder(size=900).train
    known = torch.where((train.y == 0) & (train.context == 1), 0, -1)
    rule = tags.spread(train, tags.Tagged(("slice",), known), 3)
    assert rule.names == ("slice", tags.OTHERS) and purity(rule.rule.k, train.context) > 0.98


def test_tags_survive_their_text_whatever_their_names():
    given = {"on: land|ice 100%": {"0a0a0a0a", "1b1b1b1b"}, "été": {"2c2c2c2c"}}
    plan = Plan.of(lacim.Recipe("images", options={"tags": tags.as_text(given)}))
    assert tags.parsed(plan.method_options.tags) == given and plan.anchor == "recorded"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confirm": "whole9"}, "has no rule whole9"),
        ({"confirm": "whole1", "dismiss": "whole1"}, "both confirmed and dismissed"),
        ({"dismiss": "background"}, "option dismiss"),
        ({"confirm": "whole1", "anchor": "none"}, "confirm needs learned"),
        ({"context_words": "on land"}, "option context_words"),
        ({"context_words": "on land|on water"}, "phrases describe pictures"),
    ],
)
def test_a_decision_that_cannot_be_followed_is_refused(options, message):
    with pytest.raises(lacim.InputError, match=message):
        trained(folder(), **options)


def test_a_sides_effect_is_the_contexts_and_not_the_labels():
    y, k = torch.tensor([0] * 50 + [1] * 50), torch.tensor([0] * 48 + [1] * 50 + [0] * 2)
    values = torch.stack([y + 0.0, 3.0 * k, 4.0 * k], 1)
    effect = rules.effects(values, y, k)[1]
    assert (effect / effect.norm()).tolist() == pytest.approx([0, 0.6, 0.8], abs=1e-4)


def table(classes, rows, noise_spread=1.0):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % classes
    x = rng.normal(size=(classes, 20))[y] * 0.7 + rng.normal(size=(rows, 20))
    return lacim.Dataset.from_arrays(np.c_[x, noise_spread * rng.normal(size=rows)], y)


def test_linear_does_not_care_for_a_columns_units():
    usual, wide = (table(2, 400, spread) for spread in (1, 150_000))
    scores = [
        measure(finish(trainer_for("linear", own, steps=1)).model(), own.test)["accuracy"] for own in (usual, wide)
    ]
    assert scores[0] == scores[1] > 0.9


def test_linear_matches_scikit_learn_on_many_classes():
    dataset = table(100, 2000)
    reference = LogisticRegression(max_iter=300).fit(dataset.train.x, dataset.train.y)
    ours = measure(finish(trainer_for("linear", dataset, steps=1)).model(), dataset.test)["accuracy"]
    assert ours > reference.score(dataset.test.x, dataset.test.y) - 0.015


def test_the_search_of_environments_does_not_care_for_a_columns_units():
    train = two_cues(size=500).train
    wide = torch.cat([train.x, 150_000 * torch.randn(len(train), 1, generator=torch.Generator().manual_seed(0))], 1)
    (k,) = find_confounder(replace(train, x=wide), 2, torch.Generator()).contexts
    assert (k == train.context).float().mean() > 0.99
