"""The learned confounder: what it finds, what it must not claim, and what training does with it."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import chi2
from sklearn.linear_model import Ridge as ReferenceRidge

import lacim_core as lacim
from benchmarks import findings
from lacim_core.analysis import interventions
from lacim_core.analysis.evaluation import measure
from lacim_core.analysis.report import result_rows
from lacim_core.data.statistics import agreement_log_p
from lacim_core.methods.base import Step
from lacim_core.methods.lacim.harmoniser import Harmoniser
from lacim_core.models.plan import Plan
from lacim_core.networks.film import FilmDecoder
from lacim_core.shortcuts import scouts
from lacim_core.shortcuts.finding import find
from lacim_core.shortcuts.groups import label_table
from lacim_core.shortcuts.ridge import Ridge, spread_of
from lacim_core.training import findings as of_training
from lacim_core.training.loop import Trainer
from support import assemble, finish, toy, trainer_for

LEARNERS = ("lacim-d", "lacim-ds", "lacim-rex", "lacim-anchored", "erm-adjusted", "groupdro", "linear")


def vectors(rates=(0.98, 0.85), classes=2, size=600, contexts=None):
    """A faint cause and a plain context, each spread over all 12 values."""
    mixing = torch.linalg.qr(torch.randn(12, 12, generator=torch.Generator().manual_seed(1)))[0]

    def draw(y, context, generator):
        x = 0.3 * torch.randn(len(y), 12, generator=generator)
        x[torch.arange(len(y)), y] += 1
        x[torch.arange(len(y)), 6 + context] += 4
        return x @ mixing

    return assemble(draw, (12,), classes, contexts or classes, rates, size)


def found_in(train, seed=0):
    return find(train, torch.Generator().manual_seed(seed))


def contexts_in(train):
    return [own.rule.k for own in found_in(train).used]


def finding_of(trainer):
    return of_training.of(trainer, trainer.model())["shortcut"]


def test_a_ridges_held_out_scores_are_those_of_a_fit_without_the_row():
    generator = torch.Generator().manual_seed(0)
    x, y = torch.randn(30, 5, generator=generator), torch.arange(30) % 3
    weight = 0.5 + torch.rand(30, generator=generator)
    fit, standard = Ridge(x, weight).fit(y, 3, 0.2), (x / spread_of(x)).numpy()
    for row in (0, 17):
        rest = np.arange(30) != row
        reference = ReferenceRidge(0.2 * float(weight.sum())).fit(standard[rest], np.eye(3)[y][rest], weight[rest])
        assert fit.held_out[row].tolist() == pytest.approx(reference.predict(standard[[row]])[0], abs=1e-4)


def test_the_pooled_test_is_mantel_and_haenszels_and_holds_for_strata_of_two():
    # 30 strata of one row from each environment, in which only one row is wrong: 24 times the first's.
    counts = np.array([[[1, 0]] * 24 + [[0, 1]] * 6, [[0, 1]] * 24 + [[1, 0]] * 6])
    assert math.exp(agreement_log_p(counts)) == pytest.approx(2 * chi2.sf((24 - 6) ** 2 / 30, 1))
    assert agreement_log_p(np.array([[[1, 0], [0, 1]] * 100, [[0, 1], [1, 0]] * 100])) == 0


def test_a_rare_combination_of_contexts_takes_after_its_parent():
    y, first, second = torch.tensor([[0, 0, 0, 1, 1, 1], [0, 0, 0, 0, 1, 1], [0, 0, 1, 0, 0, 0]])
    joint, table = label_table([first, second], y, torch.zeros_like(y), 2)
    assert joint.tolist() == [0, 0, 1, 0, 2, 2]
    assert table[0, 1, 0] == pytest.approx((1 + 2 * 4 / 6) / 3)


@pytest.mark.parametrize("classes", [2, 5])
def test_it_recovers_the_context_of_vectors_without_reading_it(classes):
    train = vectors(classes=classes).train
    found = found_in(replace(train, context=None))
    assert found.status == "found" and len(found.used) == 1
    assert (found.used[0].rule.k == train.context).float().mean() > 0.995


@pytest.mark.slow
def test_it_finds_two_shortcuts_in_pixels_one_after_the_other():
    options = {"shortcut": "tag", "second_shortcut": "colour", "agreement": "0.99,0.9", "size": 900}
    train = Plan.of(lacim.Recipe(options=options)).dataset().train
    truths = train.context % 2, ((train.context == 1) | (train.context == 2)).long()
    contexts = contexts_in(train)
    assert len(contexts) == 2
    assert all(max((k == truth).float().mean() for k in contexts) > 0.99 for truth in truths)


@pytest.mark.slow
@pytest.mark.parametrize("kind", list(findings.KINDS)[:-1])
def test_environments_that_differ_without_a_shortcut_are_not_found_or_acted_on(kind):
    torch.manual_seed(0)
    found = found_in(findings.KINDS[kind](50).spread(2000))
    assert found.status != "found" and not found.used


def test_a_rule_from_a_single_value_applies_to_new_inputs():
    train = vectors().train
    described = scouts.describe(train, train.y, train.weight, 2, torch.Generator())
    for rule in scouts.candidates(described, train.y, train.environment, train.weight, 2):
        assert (rule.apply(train.x) == rule.k).float().mean() > 0.85


def test_a_shortcut_is_still_found_beside_a_difference_in_look():
    train = vectors().train
    train = replace(train, x=train.x + 1.5 * train.environment[:, None])
    assert (contexts_in(train)[0] == train.context).float().mean() > 0.99


def test_copies_of_one_subject_do_not_make_a_finding():
    train = vectors((0.97, 0.92), size=150).train
    assert found_in(train[torch.arange(len(train)).repeat(10)]).status != "found"


def test_the_result_says_what_could_not_be_tested_and_what_is_only_suspected():
    def status(train):
        trainer = trainer_for("erm-adjusted", replace(dataset, train=train), anchor="learned")
        return trainer.outcome.finding.status

    dataset = vectors((0.5, 0.5))
    train = dataset.train
    flipped = (train.environment == 1) & (torch.arange(len(train)) % 8 < 2)
    assert status(train[train.environment == 0]) == "untestable"
    assert status(train) == "none"
    assert status(replace(train, y=train.y ^ flipped.long())) == "suspected"


@pytest.mark.slow
@pytest.mark.parametrize("method", LEARNERS)
def test_every_method_that_takes_it_escapes_the_shortcut_and_never_reads_the_context(method, tmp_path):
    dataset, options = vectors(), {"anchor": "learned", "steps": 150, "learning_rate": 0.02, "z_dim": 4}
    hidden = replace(dataset, train=replace(dataset.train, context=torch.zeros_like(dataset.train.y)))
    model, blind = (
        finish(trainer_for(method, data, penalty_weight=1, **options)).model() for data in (dataset, hidden)
    )
    assert torch.equal(model.logits(dataset.test.x), blind.logits(dataset.test.x)) and not model.told_context
    plain = finish(trainer_for("erm", dataset, steps=20)).model()
    assert measure(model, dataset.test)["accuracy"] > 0.85 > 0.5 > measure(plain, dataset.test)["accuracy"]
    assert "learned confounder" in model.plan.title


def test_the_finding_lists_who_follows_and_breaks_the_rule_and_the_column_that_it_matches():
    dataset = vectors()
    (rule,) = finding_of(finish(trainer_for("erm-adjusted", dataset, anchor="learned", steps=100)))["rules"]
    assert rule["column"]["name"] == "context" and rule["column"]["match"] > 0.9
    train = dataset.train
    for label, entry in enumerate(rule["classes"]):
        follow, broken = (train[entry[kind]["rows"]] for kind in ("follow", "break"))
        assert (follow.y == label).all() and (follow.context == label).all()
        assert (broken.y == label).all() and (broken.context != label).all()
        assert entry["break"]["trained"] == ((train.y == label) & (train.context != label)).sum()
        assert entry["break"]["accuracy"] > 0.8
    unrecorded = replace(dataset, train=replace(train, context=None))
    assert finding_of(trainer_for("erm-adjusted", unrecorded, anchor="learned"))["rules"][0]["column"] is None


def coloured_digits(**options):
    """Told the colour, to spare the search. The decoder, the reader and the losses are those of anchor=learned."""
    options = {"anchor": "recorded", "steps": 300, "size": 1000} | options
    plan = Plan.of(lacim.Recipe("digits", "lacim-d", options=options))
    trainer = finish(Trainer(plan, dataset := plan.dataset(), torch.device("cpu")))
    return trainer.model(), dataset.test[:600]


@pytest.mark.slow
def test_the_swap_losses_teach_what_the_few_exceptions_cannot():
    whole, test = coloured_digits()
    without, _ = coloured_digits(swap_weight=0, invariance_weight=0)
    assert measure(whole, test)["accuracy"] > max(0.85, measure(without, test)["accuracy"] + 0.05)
    assert interventions.swap_scores(whole, test)["swap_takes_context"] > 0.95


def test_without_obedience_the_decoder_takes_the_context_from_s():
    def obeyed(weight):
        dataset, options = vectors((1, 0.97)), {"steps": 200, "learning_rate": 0.02, "z_dim": 2, "z_kl_weight": 9}
        model = finish(trainer_for("lacim-d", dataset, anchor="learned", obedience_weight=weight, **options)).model()
        return interventions.swap_scores(model, dataset.test)["swap_takes_context"]

    assert obeyed(10) > 0.75 and obeyed(0) < 0.25


def test_obedience_trains_only_the_decoder():
    trainer = trainer_for("lacim-ds", toy((2, 13, 18)), anchor="recorded", decoder="film")
    trainer.method.losses(trainer.train[::9], Step(torch.Generator(), 0.5))["obedience"].backward()
    moved = {name.split(".")[0] for name, value in trainer.method.named_parameters() if value.grad is not None}
    assert moved == {"decoder"}


def test_a_swap_recolours_the_detail_that_decoding_loses():
    decoder, ink = FilmDecoder(2, 2, (3, 8, 8)), torch.rand(1, 1, 8, 8, generator=torch.Generator().manual_seed(0))
    soft, (red, green) = torch.nn.functional.avg_pool2d(ink, 3, 1, 1), torch.eye(3)[:2].view(2, 1, 3, 1, 1)
    decoder.forward = lambda s, z: soft * z.view(-1, 3, 1, 1)
    swapped = decoder.counterfactual(ink * red, torch.zeros(1, 2), red.flatten(1), green.flatten(1))
    assert torch.allclose(swapped, ink * green, atol=0.02)


@pytest.mark.parametrize("shape", [(2, 13, 18), (1, 7, 6, 10)], ids=["image", "volume"])
def test_its_losses_stay_on_the_batch_device(shape):
    trainer = trainer_for("lacim-d", toy(shape), anchor="recorded", decoder="film" if len(shape) == 3 else "scanner")
    terms = trainer.method.to("meta").losses(trainer.train[:8].to(torch.device("meta")), Step(torch.Generator(), 0.5))
    assert {"obedience", "swapped label"} <= terms.keys() and all(value.is_meta for value in terms.values())


@pytest.mark.slow
def test_an_interrupted_run_ends_with_the_same_weights_and_loads(tmp_path, monkeypatch):
    monkeypatch.setattr(scouts, "_SNAPSHOTS", (5, 10))
    recipe = lacim.Recipe(
        method="lacim-ds", options={"anchor": "learned", "agreement": "1,0.8", "size": 150, "steps": 4}
    )

    def interrupt(row):
        if row["step"] == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lacim.train(recipe, tmp_path / "run", on_report=interrupt)
    lacim.train(recipe, tmp_path / "run")
    loaded, straight = lacim.load(tmp_path / "run"), lacim.train(recipe)
    x = loaded.plan.dataset().test.x[:8]
    assert torch.equal(loaded.logits(x), straight.logits(x))
    assert loaded.result["shortcut"] == straight.result["shortcut"]
    assert "Shortcut found" in dict(result_rows(loaded.result))


def test_a_continuous_label_is_split_at_its_median():
    recipe = lacim.Recipe("simulation", "lacim-ds", options={"anchor": "learned", "size": 60, "steps": 3})
    assert lacim.train(recipe).result["shortcut"]["status"] in ("none", "suspected", "untestable")


def test_a_recorded_context_that_the_data_lacks_is_refused():
    with pytest.raises(lacim.InputError, match="no recorded context"):
        lacim.train(lacim.Recipe("simulation", "lacim-d", options={"anchor": "recorded"}))


@pytest.mark.parametrize("method", ["lacim-d", "lacim-ds", "lacim-rex", "lacim-anchored"])
def test_a_swap_that_changes_nothing_costs_no_invariance(method, monkeypatch):
    """Or the loss would pull on a gap that it cannot close, and training could run away."""
    trainer = finish(trainer_for(method, toy((6,)), anchor="recorded", steps=10))
    monkeypatch.setattr(trainer.method.decoder, "training_swap", lambda x, *latents: x)
    assert trainer.method.losses(trainer.train[::9], Step(torch.Generator(), 0.5))["invariance"] < 1e-8


def heads_on_scanners(scan, rows=240):
    """The label lights one block, and goes with the scanner in four rows of five."""
    generator = torch.Generator().manual_seed(0)
    y = torch.arange(rows) % 2
    scanner = torch.where(torch.arange(rows) // 2 % 5 == 0, 1 - y, y)
    clean = 0.4 + 0.02 * torch.randn(rows, 1, 8, 8, 8, generator=generator)
    clean[y == 1, :, :3, :3, :3] += 0.2
    x = torch.where(scanner.view(-1, 1, 1, 1, 1) == 1, scan(clean), clean)
    return clean, replace(toy((1, 8, 8, 8)).train[torch.zeros_like(y)], x=x, y=y, context=scanner)


@pytest.mark.parametrize(
    "scan",
    [lambda x: x + torch.linspace(0, 0.2, 8), lambda x: x.lerp((x.roll(1, 2) + x.roll(-1, 2)) / 2, 0.4)],
    ids=["shading", "blur"],
)
def test_the_harmoniser_learns_what_another_scanner_would_show(scan):
    clean, train = heads_on_scanners(scan)
    rows = (train.context == 0) & (train.y == 0)
    own, wanted = train.context[rows], scan(clean[rows])
    harmoniser = Harmoniser(train, 2)
    assert torch.allclose(harmoniser.swap(train.x[rows], own, own), train.x[rows], atol=1e-5)
    error = (harmoniser.swap(train.x[rows], own, 1 - own) - wanted).square().mean()
    assert error < 0.3 * (train.x[rows] - wanted).square().mean()


def test_the_harmoniser_leaves_the_anatomy_that_goes_with_a_scanner():
    _, train = heads_on_scanners(lambda x: x)
    moved = Harmoniser(train, 2).swap(train.x, train.context, 1 - train.context) - train.x
    assert moved[train.context == 0, :, :3, :3, :3].mean().abs() < 0.01  # The scanners' means differ there by 0.12.


@pytest.mark.slow
def test_grain_that_shrinking_hides_from_the_scout_is_found():
    generator = torch.Generator().manual_seed(0)
    y, environment = torch.arange(160) % 2, torch.arange(160) // 80
    grainy = torch.where((environment == 1) & (torch.arange(160) // 2 % 5 < 2), 1 - y, y)
    grain = torch.randn(160, 1, 16, 16, 16, generator=generator)
    for axis in (2, 3, 4):  # Each block of 2³ sums to nothing.
        grain = torch.stack([grain, -grain], axis + 1).flatten(axis, axis + 1)
    x = 0.5 + (0.01 + 0.04 * grainy.view(-1, 1, 1, 1, 1)) * grain + 0.03 * y.view(-1, 1, 1, 1, 1)
    x = x + 0.01 * torch.randn(160, 1, 1, 1, 1, generator=generator)
    described = scouts.describe(replace(toy((6,)).train[y], x=x, y=y), y, torch.ones(160), 2, generator)
    (detail,) = (own for own in described if own.name == "fine detail")
    rules = scouts.candidates([detail], y, environment, torch.ones(160), 2)
    assert any(torch.equal(rule.k, grainy) and torch.equal(rule.apply(x), grainy) for rule in rules)
