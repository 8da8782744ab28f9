"""One folder, on made-up features: the evidence, the user's answers and tags, the cure, and the forecast."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

import lacim_core as lacim
from lacim_core.analysis import comparison, sentences
from lacim_core.analysis.advice import Advice
from lacim_core.analysis.evaluation import measure
from lacim_core.analysis.report import describe_shortcut
from lacim_core.analysis.survey import Survey
from lacim_core.data.dataset import Dataset
from lacim_core.data.samples import NOT_RECORDED, DataSpec, Samples
from lacim_core.models.plan import Plan
from lacim_core.shortcuts import cure, heads, labels, rules, tags
from lacim_core.shortcuts.finding import find
from lacim_core.shortcuts.groups import counts
from lacim_core.shortcuts.origins import ContextOptions
from lacim_core.shortcuts.ridge import Ridge
from lacim_core.training import findings
from lacim_core.training.loop import Trainer
from support import finish, trainer_for, two_cues

WIDTH = 24
BACKBONE = SimpleNamespace(in_parts=True, parts=3, width=3 * WIDTH, revision="", digest="")


@pytest.fixture(autouse=True)
def rows_are_features(monkeypatch):
    own = Plan.backbone
    monkeypatch.setattr(Plan, "backbone", lambda plan, *more: BACKBONE if plan.source.own_data else own(plan, *more))


def folder(rate=0.94, classes=2, contexts=2, on_subject=False, size=500, plainness=0.45):
    """The whole, the subject and what is around it, which echo each other, and then the surroundings alone."""
    generator = torch.Generator().manual_seed(0)
    of_class, of_context = torch.randn(2, 8, WIDTH, generator=generator)

    def rows(count, rate, start, environment):
        y = torch.arange(count) % classes
        other = torch.randint(1, contexts, (count,), generator=generator)
        k = (y + other * (torch.rand(count, generator=generator) > rate)) % contexts
        subject, around = plainness * of_class[y], 0.3 * torch.randn(count, 8, generator=generator) @ of_context
        (subject if on_subject else around).add_(1.5 * of_context[k])
        x = torch.cat([subject + around, subject + 0.3 * around, around + 0.3 * subject, around], 1)
        x += torch.randn(x.shape, generator=generator)
        place, ones = torch.full_like(y, environment), torch.ones(count)
        return Samples(x, y, place, start + torch.arange(count), ones, k, ones[:, None])

    names = tuple(f"y{i}" for i in range(classes)), tuple(f"k{i}" for i in range(contexts))
    spec = DataSpec((4 * WIDTH,), *names, ("All",), ("one",), ((1.0,),))
    parts = rows(size, rate, 0, 0), rows(60, rate, 10**4, 0), rows(800, 1 / contexts, 10**5, -1)
    return Dataset(spec, *parts, spare_validation=True)


def blind(dataset):
    """Only the test knows its contexts."""
    train, validation = (
        replace(rows, context=rows.context * 0 + len(dataset.spec.contexts))
        for rows in (dataset.train, dataset.validation)
    )
    spec = replace(dataset.spec, contexts=(*dataset.spec.contexts, NOT_RECORDED))
    return replace(dataset, spec=spec, train=train, validation=validation)


def surveyed(dataset, **options):
    survey = Survey.of(Plan.of(lacim.Recipe("images")), dataset)
    return survey, survey.outcome(ContextOptions(**options), everything=True)


def purity(k, truth):
    return float(counts(k[: len(truth)], truth, int(k.max()) + 1).amax(0).sum() / len(truth))


def trained(dataset, method="", **options):
    plan = Plan.of(lacim.Recipe("images", method, options={"steps": 3} | options))
    trainer = finish(Trainer(plan, dataset, torch.device("cpu")))
    model = trainer.model()
    model = replace(model, result=findings.of(trainer, model) | {"test": measure(model, trainer.dataset.test)})
    return model, model.result["test"]["worst_group_accuracy"], model.result


def logits(model, dataset):
    return model.logits(dataset.test.x[:, : 3 * WIDTH])


@pytest.mark.parametrize(("classes", "contexts"), [(2, 2), (6, 2), (6, 3), (4, 4)])
def test_the_surroundings_give_the_context_for_any_number_of_classes_and_contexts(classes, contexts):
    dataset = folder(classes=classes, contexts=contexts)
    rule = surveyed(blind(dataset))[1].rule("surroundings").rule
    assert rule.contexts == contexts and purity(rule.k, dataset.train.context) > 0.97
    assert purity(rule.apply(dataset.test.x), dataset.test.context) > 0.97


def test_a_shortcut_with_no_exceptions_is_reported_cured_on_request_and_not_forecast():
    dataset = blind(folder(rate=1))
    _, plain, _ = trained(dataset, "linear")
    _, cured, result = trained(dataset, confirm="surroundings")
    assert result["shortcut"]["alone"]["surroundings"] > 0.95 and cured > max(0.7, plain + 0.3)
    assert result["forecast"]["too_few"] and result["forecast"]["interval"][0] < 0.6


@pytest.mark.parametrize("dataset", [folder(rate=0.5), folder(rate=1, on_subject=True)], ids=["none", "an echo"])
def test_surroundings_that_say_nothing_alone_get_a_measured_all_clear_and_lacim_is_the_plain_model(dataset):
    (model, _, result), plain = trained(blind(dataset)), trained(blind(dataset), "linear")[0]
    assert result["shortcut"]["alone"]["surroundings"] < 0.58 and result["forecast"] is None
    assert f"{result['shortcut']['alone']['surroundings']:.0%} of the time" in describe_shortcut(result)
    assert torch.allclose(logits(model, dataset), logits(plain, dataset), atol=1e-4)


def test_surroundings_that_are_the_label_cost_nearly_nothing_unasked():
    dataset = blind(folder(rate=1, plainness=0.1))
    survey, outcome = surveyed(dataset)
    plain, unasked = survey.forecasts(outcome)
    confirmed = survey.forecasts(survey.outcome(ContextOptions(confirm="surroundings")))[1]
    assert plain["usual"]["accuracy"] - cure.MOST_PRICE <= unasked["usual"]["accuracy"]
    assert confirmed["usual"]["accuracy"] < plain["usual"]["accuracy"] - cure.MOST_PRICE


def test_one_picture_of_a_class_makes_no_rule():
    train = folder(rate=1).train
    train = train[torch.cat([(train.y == 0).nonzero()[:200, 0], (train.y == 1).nonzero()[:1, 0]])]
    assert find(train, torch.Generator(), 4).status == "untestable"


def test_a_rule_on_the_subject_waits_and_confirming_it_cures_it():
    dataset = folder(rate=0.97, on_subject=True, plainness=0.42)
    first = surveyed(blind(dataset))[1].finding.proposals[0]
    assert (first.id, first.used) == ("whole1", False) and purity(first.rule.k, dataset.train.context) > 0.98
    _, waiting, said = trained(blind(dataset))
    assert "ignored nothing" in describe_shortcut(said)
    _, confirmed, said = trained(blind(dataset), confirm="whole1")
    assert confirmed > max(0.8, waiting + 0.1) and "should not matter" in describe_shortcut(said)


@pytest.mark.parametrize("method", ["lacim-d", "lacim-ds", "lacim-rex", "lacim-anchored", "erm-adjusted", "linear"])
def test_every_solved_method_answers_as_the_card_promised_and_a_dismissal_is_the_plain_model(method):
    dataset = blind(folder(rate=0.97, plainness=0.4))
    survey, outcome = surveyed(dataset, confirm="surroundings")
    model, cured, said = trained(dataset, method, anchor="learned", confirm="surroundings")
    head = outcome.cured.head
    assert torch.allclose(
        logits(model, dataset), survey.cures.standardised(dataset.test.x) @ head.weight + head.bias, atol=1e-3
    )
    assert survey.forecasts(outcome)[1].items() <= said["forecast"].items()
    _, dismissed, other = trained(dataset, method, anchor="learned", dismiss="surroundings")
    assert cured > 0.8 and dismissed == trained(dataset, "linear")[1] < cured - 0.05
    assert other["shortcut"]["status"] == "dismissed"


def test_more_classes_than_s_has_room_for_lose_nothing():
    dataset = blind(folder(rate=0.5, classes=6))
    model, plain = trained(dataset, s_dim=2)[0], trained(dataset, "linear")[0]
    assert torch.allclose(logits(model, dataset), logits(plain, dataset), atol=1e-3)


def in_two_environments(dataset):
    """The first has no exceptions."""
    train = dataset.train
    place = ((train.context != train.y) | (torch.arange(len(train)) % 4 < 2)).long()
    spec = replace(dataset.spec, environments=("A", "B"), environment_ds=((1.0,), (1.0,)))
    return replace(dataset, spec=spec, train=replace(train, environment=place), spare_validation=False)


def test_the_environments_come_before_surroundings_that_see_little_of_the_shortcut():
    dataset = in_two_environments(folder(rate=0.92, on_subject=True, size=900))
    dataset.train.x[:, 3 * WIDTH] += 4 * dataset.train.y
    outcome = surveyed(blind(dataset))[1]
    assert (outcome.groups.rule.id, outcome.groups.rule.cure) == ("env1", "full") and outcome.rule("surroundings")
    assert purity(outcome.groups.rule.rule.k, dataset.train.context) > 0.99


def test_a_dismissed_rule_does_not_come_back_under_another_name():
    dataset = blind(in_two_environments(folder(rate=0.92, size=900)))
    assert surveyed(dataset)[1].rule("env1").used
    outcome = surveyed(dataset, dismiss="surroundings")[1]
    assert not outcome.finding.used and outcome.rule("env1").same_as == "surroundings"


def test_a_column_that_says_nothing_of_the_label_hides_no_rule():
    dataset = folder()
    train, validation = (
        replace(rows, context=torch.arange(len(rows)) // 2 % 2) for rows in (dataset.train, dataset.validation)
    )
    _, worst, result = trained(replace(dataset, train=train, validation=validation), confirm="surroundings")
    assert worst > 0.8 and result["forecast"]["rule"] == "surroundings"


def test_s_cannot_read_the_surroundings_and_z_cannot_read_the_subject():
    dataset = folder()
    for method in ("lacim-d", "lacim-ds"):
        encode, x = trained(dataset, method, anchor="learned")[0].method.encode, dataset.test.x[:4, : 3 * WIDTH]
        subject, around = (torch.eye(3).repeat_interleave(WIDTH, 1)[part] for part in (1, 2))
        assert torch.allclose(encode(x)[0], encode(x + around)[0])
        assert torch.allclose(encode(x)[1], encode(x + subject)[1])
        assert not torch.allclose(encode(x)[1], encode(x + around)[1])


def test_with_no_method_the_context_is_used_if_training_rows_have_one():
    plan = Plan.of(lacim.Recipe("images"))
    assert [plan.for_data(own).anchor for own in (folder(), blind(folder()))] == ["recorded", "learned"]
    assert (plan.recipe.method, Plan.of(lacim.Recipe("images", "lacim-d")).anchor) == ("lacim-d", "none")


def test_a_handful_of_exceptions_is_enough_when_the_context_is_told():
    dataset = folder(rate=0.97, size=300)
    assert trained(dataset)[1] > max(0.78, trained(dataset, "linear")[1] + 0.1)


def test_the_forecast_holds_the_balanced_tests_score_and_the_verdict_follows_it_and_not_a_test_like_training():
    dataset = folder(rate=0.95, size=1000, plainness=0.3)
    models = [trained(dataset, method)[0] for method in ("linear", "")]
    for model in models:
        low, high = model.result["forecast"]["interval"]
        assert low < model.result["test"]["accuracy"] < high and not model.result["forecast"]["test_shares_shortcut"]
    usual = dataset.test[dataset.test.context == dataset.test.y]
    results = [trained(replace(dataset, test=usual), method)[2] for method in ("linear", "")]
    assert results[0]["test"]["accuracy"] > results[1]["test"]["accuracy"]
    verdict = comparison.verdict([model.plan for model in models], results, "AB", p=0.001)
    assert verdict.use == 1 and "has no say" in verdict.text
    assert f"{results[1]['forecast']['balanced_accuracy']:.0%} from LaCIM" in verdict.text


def test_an_empty_group_is_named_and_its_figure_is_not_known():
    dataset = folder()
    train, validation = (rows[(rows.y == 0) | (rows.context == 1)] for rows in (dataset.train, dataset.validation))
    survey, outcome = surveyed(replace(dataset, train=train, validation=validation))
    forecast = survey.forecasts(outcome)[1]
    assert (forecast["balanced_accuracy"], forecast["too_few"]) == (None, [["y1", "k0"]])
    assert "cannot be known" in survey.verdict(outcome).text and "y1 (k0) has none" in survey.verdict(outcome).text
    assert (
        Advice(survey, outcome).collect()[0].items() >= {"label": "y1", "context": "k0", "have": 0, "want": 40}.items()
    )


def test_wrong_labels_are_told_from_exceptions_and_count_for_little():
    dataset = folder(size=1500, plainness=0.55)
    train = dataset.train
    wrong, rare = torch.arange(len(train)) % 11 == 0, train.context != train.y
    noisy = replace(dataset, train=replace(train, y=train.y ^ wrong.long()), spare_validation=False)
    survey, outcome = surveyed(noisy)
    flagged = labels.likeness(outcome.cured.head.left_out, survey.y).topk(int(wrong.sum())).indices
    assert wrong[flagged].float().mean() > 0.8 and (rare & ~wrong)[flagged].sum() < 0.2 * rare.sum()
    assert outcome.cured.weight[wrong & ~rare].mean() < outcome.cured.weight[rare & ~wrong].mean() / 2
    assert trained(noisy)[1] > 0.78


@pytest.mark.parametrize("on_subject", [False, True])
def test_a_partly_filled_column_is_spread_to_the_rest(on_subject):
    dataset = folder(on_subject=on_subject)
    train, partly = dataset.train, blind(dataset)
    partly.train.context[:120] = train.context[:120]
    rule = surveyed(partly)[1].rule("column")
    assert rule.names == ("k0", "k1") and (rule.rule.k[:500] == train.context).float().mean() > 0.98
    assert trained(partly)[1] > 0.8


def tagged(train, sizes):
    known = torch.full_like(train.y, -1)
    for (y, k), size in zip(np.ndindex(2, 2), sizes, strict=True):
        known[((train.y == y) & (train.context == k)).nonzero()[:size, 0]] = k
    return tags.spread(train, tags.Tagged(("k0", "k1"), known), 4)


@pytest.mark.parametrize("sizes", [(0, 3, 3, 0), (4, 0, 0, 4), (1, 3, 3, 1), (2, 2, 2, 0), (0, 3, 3, 3), (2, 2, 2, 2)])
def test_a_few_tags_never_give_a_backwards_rule_that_is_used(sizes):
    train = folder(plainness=1.5).train
    rule = tagged(train, sizes)
    assert rule.used == (2 in sizes or sizes[3] == 3)
    assert not rule.used or (rule.rule.k == train.context).float().mean() > 0.95


@pytest.mark.parametrize(("name", "said"), [("sea lion", "sea lion"), ("age under 48.05", "“age under 48.05”")])
def test_a_class_whose_name_has_a_number_is_quoted_beside_its_share(name, said):
    train = folder(plainness=1.5).train
    sentence = sentences.of_rule(tagged(train, (6, 6, 6, 6)), train.y, (name, name), "scans", {})
    assert f"% of your {said} scans are “k" in sentence


def test_tags_that_mean_nothing_are_not_used():
    train = folder().train
    known = torch.randint(2, train.y.shape).masked_fill(torch.arange(len(train)) >= 128, -1)
    rule = tags.spread(train, tags.Tagged(("a dog", "a teapot"), known), 4)
    assert (rule.used, rule.doubt) == (False, "unlearned")


def test_one_context_alone_is_set_against_the_rest_of_its_class():
    train = folder(size=900).train
    known = torch.where((train.y == 0) & (train.context == 1), 0, -1)
    rule = tags.spread(train, tags.Tagged(("slice",), known), 4)
    assert rule.used and rule.names == ("slice", tags.OTHERS) and purity(rule.rule.k, train.context) > 0.98


def test_tags_survive_their_text_whatever_their_names():
    given = {"on: land|ice 100%": {"0a0a0a0a", "1b1b1b1b"}, "été": {"2c2c2c2c"}}
    plan = Plan.of(lacim.Recipe("images", options={"tags": tags.as_text(given)}))
    assert tags.parsed(plan.method_options.tags) == given and plan.anchor == "recorded"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confirm": "whole9"}, "has no rule whole9"),
        ({"dismiss": "env1"}, "has no rule env1"),
        ({"confirm": "whole1", "dismiss": "whole1"}, "both confirmed and dismissed"),
        ({"dismiss": "background"}, "option dismiss"),
        ({"confirm": "whole1", "anchor": "none"}, "none cures nothing"),
        ({"context_names": "surroundings:one,two,three"}, "has 2 contexts"),
        ({"context_words": "on land"}, "option context_words"),
        ({"context_words": "on land|on water"}, "phrases describe pictures"),
    ],
)
def test_a_decision_that_cannot_be_followed_is_refused(options, message):
    with pytest.raises(lacim.InputError, match=message):
        trained(folder(), **options)


def test_a_head_with_nulls_is_the_logistic_regression_of_the_steadied_rows():
    x, nulls, y, weight = torch.randn(80, 6), 2 * torch.randn(2, 6), torch.arange(80) % 3, 0.5 + torch.rand(80)
    x[:, :3] += torch.eye(3)[y]
    (slopes,), (bias,) = heads.solve(x, y, 3, [heads.Problem(weight, 0.1, nulls)])
    root = torch.linalg.cholesky(torch.eye(6) + nulls.T @ nulls).inverse().T
    reference = LogisticRegression(C=1 / (0.1 * float(weight.sum())), tol=1e-8).fit(x @ root, y, weight)
    assert (x @ slopes + bias).softmax(1).numpy() == pytest.approx(reference.predict_proba(x @ root), abs=5e-3)


def test_a_subjects_rows_are_left_out_together():
    x, y, subject = torch.randn(40, 60), torch.arange(40) // 2 % 2, torch.arange(40) // 2
    x[1::2] = x[::2] + 0.01 * torch.randn(20, 60)
    ridge, fold = Ridge(x, torch.ones(40)), heads.folds(subject, y)
    hits = [(ridge.fit(y, 2, 0.1, own).held_out.argmax(1) == y).float().mean() for own in (None, subject)]
    assert hits[0] == 1 and hits[1] < 0.75 and torch.equal(fold[::2], fold[1::2]) and len(fold.unique()) == heads.FOLDS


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
    (k,) = [own.rule.k for own in find(replace(train, x=wide), torch.Generator()).used]
    assert (k == train.context).float().mean() > 0.99
