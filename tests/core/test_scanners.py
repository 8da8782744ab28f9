"""Scanners are found with no label, and the ridge network's answer does not follow them."""

from dataclasses import replace

import onnxruntime
import pytest
import torch

import lacim_core as lacim
from lacim_core.analysis import saliency
from lacim_core.analysis.survey import Survey
from lacim_core.domains.brains.maps import planes
from lacim_core.domains.brains.maps.scanner_check import ScannerCheck
from lacim_core.domains.brains.registration import template
from lacim_core.domains.brains.synthetic import phantoms
from lacim_core.models.export import as_onnx
from lacim_core.models.plan import Plan
from lacim_core.networks import scanning
from lacim_core.networks.ridge import RidgeEncoder
from lacim_core.networks.scanners import SETTINGS, TRACES, Scanners
from lacim_core.shortcuts.finding import find
from lacim_core.shortcuts.origins import ContextOptions
from lacim_core.shortcuts.scanners import finding, solving
from lacim_core.training import findings
from lacim_core.training.loop import Trainer
from support import assemble, finish, trainer_for

X, Y, Z = torch.from_numpy(template.coordinates(48))
LESION = (X + 28) ** 2 + (Y + 20) ** 2 + (Z - 30) ** 2 < 16**2


def on_second_scanner(x):
    return (x**0.7 * (Y / 400).exp()).clamp(0, 1)


def heads(y, context, generator):
    numbers = torch.randint(10**6, (len(y),), generator=generator).tolist()
    x = torch.stack([phantoms.head(3 * number, 48) for number in numbers]) * (1 - 0.2 * y.view(-1, 1, 1, 1, 1) * LESION)
    return torch.where(context.view(-1, 1, 1, 1, 1) == 1, on_second_scanner(x), x)


@pytest.fixture(scope="module")
def cohort():
    return assemble(heads, (1, 48, 48, 48), 2, 2, (0.85,), 48)


def trained(method, dataset, **options):
    """Without the simulated scanners, which would hide what the offset does."""
    options = {"network": "ridge", "simulated_scanners": "off", "steps": 6, "learning_rate": 0.1} | options
    return finish(trainer_for(method, dataset, batch_size=48, **options)).model()


@pytest.fixture(scope="module")
def pair(cohort):
    return trained("erm", cohort), trained("lacim-d", cohort, anchor="learned", decoder="scanner")


def test_a_scanner_of_zeros_changes_nothing_and_a_known_one_is_measured():
    x, settings, traces = phantoms.typical(48)[None], torch.zeros(1, SETTINGS), Scanners().traces
    assert torch.allclose(scanning.scanned(x, settings, torch.Generator()), x, atol=1e-6)
    traces.start_from(x)
    for place in (2, 25, 60):  # a shading, a distortion and a ghost
        seen = scanning.scanned(x, settings.index_fill(1, torch.tensor(place), 0.02), torch.Generator())
        measured = traces(seen)[0, : scanning.PATTERNS]
        own = place if place < scanning.SETTINGS["shading"] else place - scanning.SETTINGS["contrast"]
        assert measured.argmax() == own and measured[own] == pytest.approx(0.02, abs=0.005)


@pytest.mark.slow
def test_clusters_are_found_where_they_are_and_not_in_noise_or_in_one_persons_visits():
    traces, k = torch.randn(90, TRACES, generator=torch.Generator().manual_seed(0)), torch.arange(90).sqrt().long() // 4
    assert not finding.clusters(traces, torch.arange(90))[0].any()
    assert not finding.clusters(traces[(subject := torch.arange(90) // 9)], subject)[0].any()
    traces[k == 1, 3] += 12
    traces[k == 2, 110:115] += 6
    assert finding.clusters(traces, torch.arange(90))[0].tolist() == torch.tensor([2, 0, 1])[k].tolist()


@pytest.mark.slow
def test_held_out_scores_are_those_of_a_fit_without_the_subject(cohort):
    rows, encoder = replace(cohort.train[:12], subject=torch.arange(12) // 2), RidgeEncoder(48, 2, Scanners()).eval()
    encoder.maps.start_from(rows.x)
    with torch.no_grad():
        held_out = solving._held_out_scores(encoder, rows, False, torch.Generator())
        maps, targets = encoder.maps(rows.x).flatten(1).double(), torch.eye(2)[rows.y].double()
    kernel = maps @ maps.T / maps.square().sum(1).mean() + 100
    wanted = kernel[:2, 2:] @ torch.linalg.solve(kernel[2:, 2:] + torch.eye(10), targets[2:])
    intercept = 100 * torch.linalg.solve(kernel + torch.eye(12), targets).sum(0)
    assert torch.allclose(held_out[:2].double(), wanted - intercept, atol=1e-4)


def healthy():
    return heads(*torch.zeros(2, 4, dtype=torch.long), torch.Generator().manual_seed(1))


def shift(model, x):
    """How far the second scanner moves the scores of some healthy heads, against what the lesion does."""
    own, scanned, ill = (
        model.method.encoder(v)[:, 1].mean() for v in (x, on_second_scanner(x), x * (1 - 0.2 * LESION))
    )
    return float((scanned - own).abs() / (ill - own))


@pytest.mark.slow
def test_told_nothing_it_finds_the_scanner_and_its_scores_do_not_follow_it(cohort, pair):
    plain, model = pair
    (rule,) = find(cohort.train, torch.Generator(), heads=True).used
    assert rule.id == "scanner" and len((2 * rule.rule.k + cohort.train.context).unique()) == 2
    assert model.method.findings["scanners"]["discounted"] and not plain.method.findings["scanners"]["discounted"]
    x = healthy()
    assert shift(model, x) < 0.2 * shift(plain, x)
    scores = [own.method.encoder(cohort.test.x)[:, :2].argmax(1) == cohort.test.y for own in pair]
    assert scores[0].float().mean() < 0.5 and scores[1].float().mean() > 0.8


@pytest.mark.slow
def test_a_recorded_context_that_is_not_the_scanner_does_not_hide_it_and_a_dismissal_holds(cohort):
    sites = replace(cohort, train=replace(cohort.train, context=torch.arange(48) // 24))
    model = trained("erm-adjusted", sites, steps=1)
    assert sorted(model.method.findings["scanners"]["scans"]) == sorted(cohort.train.context.bincount().tolist())
    assert model.method.encoder.discounts
    assert not trained("erm-adjusted", sites, steps=1, dismiss="scanner").method.encoder.discounts


@pytest.mark.slow
def test_the_survey_says_that_a_found_scanner_is_ignored_beside_a_recorded_context(cohort):
    survey = Survey.of(Plan.of(lacim.Recipe("brain-phantom", "erm", options={"network": "ridge"})), cohort)
    for dismissed in ("", "scanner"):
        assert survey.outcome(ContextOptions(dismiss=dismissed)).rule("scanner").used != bool(dismissed)


@pytest.mark.slow
def test_the_forecast_for_scans_uses_every_left_out_score_and_sees_the_plain_models_fall(cohort):
    options = {"network": "ridge", "simulated_scanners": "off", "steps": 6, "learning_rate": 0.1, "batch_size": 48}
    trainers = [finish(trainer_for(method, cohort, **options)) for method in ("erm", "erm-adjusted")]
    plain, cured = (findings.of(own, own.model())["forecast"] for own in trainers)
    assert sum(group["count"] for group in plain["groups"]) == len(cohort.train) + len(cohort.validation)
    assert cured["balanced_accuracy"] > plain["balanced_accuracy"] + 0.1 and not plain["test_shares_shortcut"]


@pytest.mark.slow
def test_simulated_scanners_steady_every_methods_scores(cohort, pair, monkeypatch):
    monkeypatch.setattr(solving, "_MOST_SIMULATED", 96)
    x = healthy()
    assert shift(trained("erm", cohort, steps=1, simulated_scanners="on"), x) < 0.7 * shift(pair[0], x)


@pytest.mark.slow
def test_a_method_with_a_fit_of_its_own_gets_the_solved_encoder_too(cohort):
    small = replace(cohort, train=cohort.train[:8], validation=cohort.validation[:2])
    assert trained("groupdro", small, steps=1).method.encoder(small.train.x).any()


@pytest.mark.slow
def test_a_z_swap_shows_the_same_head_on_the_other_scanner(cohort, pair):
    test, model = cohort.test, pair[1]
    x, donors = test.x[test.context == 0][:3], test.x[test.context == 1][:3]
    true = on_second_scanner(x)
    assert (model.swap(x, donors) - true).norm() < 0.5 * (x - true).norm()
    assert (model.swap(x, x.flip(0)) - x).norm() < 0.05 * (x - true).norm()


@pytest.mark.slow
def test_the_check_beside_a_map_tells_the_two_models_apart_and_the_map_finds_the_lesion(cohort, pair):
    x = cohort.test.x[(cohort.test.context == 0) & (cohort.test.y == 1)][0]
    plain, model = (replace(own, result=own.method.findings) for own in pair)
    checks, train = [ScannerCheck.of(own, x) for own in (plain, model)], cohort.train
    assert checks[0].alone == checks[1].alone == pytest.approx(float((train.context == train.y).float().mean()))
    assert checks[1].moves < 0.5 * checks[0].moves
    peak = planes.peak(saliency.explain(model, x, "grad-cam", label=1).values.numpy())
    assert (torch.tensor(peak) - torch.tensor([-28, -20, 30])).norm() < 20


@pytest.mark.slow
def test_it_gives_the_same_answers_saved_and_as_onnx_and_keeps_no_training_scan(cohort, pair, tmp_path):
    model, x = pair[1], cohort.test.x[:3]
    assert not [name for name, values in model.method.state_dict().items() if name.endswith(("keys", "held_out"))]
    (logits,) = onnxruntime.InferenceSession(as_onnx(model)).run(None, {"input": x.numpy()})
    assert torch.allclose(torch.from_numpy(logits), model.logits(x), atol=1e-3)
    options = {"network": "ridge", "size": 20, "steps": 2, "anchor": "learned", "simulated_scanners": "off"}
    plan = Plan.of(lacim.Recipe("brain-phantom", "lacim-ds", options=options | {"agreement": "0.6"}))
    (model := finish(Trainer(plan, plan.dataset(), torch.device("cpu"))).model()).save(tmp_path)
    assert torch.equal(lacim.load(tmp_path).swap(x, x.flip(0)), model.swap(x, x.flip(0)))
    assert torch.equal(lacim.load(tmp_path).logits(x), model.logits(x))
