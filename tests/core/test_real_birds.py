"""A few hundred real birds in class folders: what is said of them must agree with the figures beside it."""

import csv
import json
import re
import shutil
from html import unescape
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch

import lacim_core as lacim
from lacim_core.analysis import contexts, saliency
from lacim_core.analysis.interventions import as_z_moves
from lacim_core.models.held_out import own_dataset
from lacim_core.models.plan import Plan
from lacim_core.networks.surroundings import subject_of
from lacim_core.shortcuts import tags

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("few_swaps")]
GROUPS = {("landbird", "land"): 125, ("landbird", "water"): 14, ("waterbird", "land"): 14, ("waterbird", "water"): 125}


@pytest.fixture(scope="module")
def birds(shared, dinov2, tmp_path_factory):
    """The folder, a pool of other birds, and the truth about each by its file's name."""
    root, source = tmp_path_factory.mktemp("birds"), shared / "data/waterbirds"
    rows = pd.read_csv(source / "told.csv").query("split == 'train'")
    for (label, context), group in rows.groupby(["label", "context"]):
        count = GROUPS[label, context]
        for folder, some in ((f"my birds/{label}", group[:count]), ("pool", group[count:][: 3 if count < 20 else 17])):
            (root / folder).mkdir(parents=True, exist_ok=True)
            for path in some["path"]:
                shutil.copy(source / path, root / folder)
    return root / "my birds", root / "pool", rows.set_index(rows["path"].str.removeprefix("images/"))


@pytest.fixture(scope="module")
def pair(birds, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LACIM_HOME", str(folder / "home"))
        for name, method, options in (("plain", "linear", {}), ("cured", "", {"confirm": "surroundings", "steps": 60})):
            lacim.train(lacim.Recipe("images", method, options=options, data=birds[0]), folder / name, "cpu")
    return folder / "plain", folder / "cured"


def is_exception(truth, name):
    row = truth.loc[Path(name).name]
    return not row["label"].startswith(row["context"])


def test_the_card_the_result_and_the_report_tell_one_story_that_their_figures_bear_out(
    birds, pair, lacim_command, tmp_path, monkeypatch
):
    card, _ = lacim_command("shortcuts", "--data", birds[0], "--set", "confirm=surroundings", "--json")
    rule, (plain, cured) = card["rules"][0], (lacim.load(own).result for own in pair)
    assert rule["id"] == "surroundings" and f"{card['alone']['surroundings']:.0%} of the time" in rule["sentence"]
    sides = pd.DataFrame([(side, birds[2].loc[Path(name).name, "context"]) for name, side in rule["sides"].items()])
    assert card["alone"]["surroundings"] > 0.75 and pd.crosstab(sides[0], sides[1]).max().sum() > 0.9 * len(sides)
    for promised, result in ((card["forecast"]["plain"], plain), (card["forecast"]["lacim"], cured)):
        assert promised["groups"] == result["forecast"]["groups"]
    assert cured["forecast"]["balanced_accuracy"] > plain["forecast"]["balanced_accuracy"]
    assert cured["forecast"]["test_shares_shortcut"] and card["verdict"]["use"] != "plain"
    assert f"{cured['forecast']['balanced_accuracy']:.0%} from LaCIM" in card["verdict"]["text"]

    facts, _ = lacim_command("report", *pair, "--out", tmp_path / "report.html", "--json")
    page = (tmp_path / "report.html").read_text()
    said = " ".join(unescape(re.sub("<[^>]*>", " ", page)).split())
    assert facts["conclusion"].startswith(card["verdict"]["text"]) and facts["conclusion"] in said
    assert "<h1>my birds</h1>" in page and rule["sentence"] in said and "cannot be cut out" not in said
    worst = [min(test["groups"], key=lambda group: group["accuracy"]) for test in facts["test"]]
    assert (
        "A gets {:.0%} of {} right, and B {:.0%}".format(worst[0]["accuracy"], worst[0]["count"], worst[1]["accuracy"])
        in said
    )
    assert f"A's answer changed for {facts['flips'][0]['accuracy']:.0%}" in said and 'download="forecast.svg"' in page
    assert not re.search(r"\w=\w|anchor", re.search('class="methods">(.*?)</p>', page, re.S)[1])


def test_the_maps_and_a_move_of_z_show_that_the_plain_model_leans_more_on_the_background(birds, pair):
    models = [lacim.load(own) for own in pair]
    known = contexts.Contexts.of(models, own_dataset(models[1]))
    test, shares = known.dataset.test[:6].loaded(), torch.zeros(2, 2)
    for x, label in zip(test.x, test.y.tolist(), strict=True):
        patches = models[0].backbone.patches(x[None])
        inside = torch.nn.functional.interpolate(subject_of(patches, patches.grid), x.shape[1:])[0, 0] > 0
        for share, model in zip(shares, models, strict=True):
            values = saliency.explain(model, x, saliency.usual_method(model), label=label).values
            share += torch.stack([values[~inside].sum().abs(), values[inside].sum().abs()])
    background = shares[:, 0] / shares.sum(1)
    assert background[0] > 1.3 * background[1]
    path = torch.stack([known.mean_z(models[1], side) for side in (0, 1)])
    moves = sum(torch.stack(as_z_moves(models, models[1], x, path))[..., 0].logit(1e-6).diff().abs() for x in test.x)
    assert moves[0] > 1.3 * moves[1]


def test_the_pool_offers_the_exceptions_first_and_they_join_the_training_set_alone(birds, lacim_command, tmp_path):
    found, _ = lacim_command("advise", "--data", birds[0], "--pool", birds[1], "--json")
    assert {own["label"] for own in found["collect"]} == {"landbird", "waterbird"} and len(found["pool"]) == 40
    assert all(own["have"] < own["want"] for own in found["collect"])
    first = [own["file"] for own in found["pool"][:8]]
    assert sum(is_exception(birds[2], name) for name in first) >= 3  # of 6, where chance gives 1
    moved = next((birds[0] / "landbird").iterdir())
    rows = [*((name, birds[2].loc[Path(name).name, "label"].upper()) for name in first), (f"landbird/{moved.name}", "")]
    pd.DataFrame(rows, columns=["Path", "Label"]).to_csv(table := tmp_path / "more.csv", sep=";", index=False)
    before, after = (
        Plan.of(lacim.Recipe("images", options=options, data=birds[0])).dataset()
        for options in ({}, {"corrections": str(table)})
    )
    names = [
        {
            split: {f.name for f in own.inventory.of(getattr(own, split))} - {f"landbird/{moved.name}"}
            for split in ("train", "test")
        }
        for own in (before, after)
    ]
    assert names[1] == {"train": names[0]["train"] | set(first), "test": names[0]["test"]}
    assert after.spec.classes == before.spec.classes and len(after.inventory.files) == len(before.inventory.files) + 7


def test_an_id_keeps_its_meaning_and_a_report_its_rule_when_pictures_are_added(
    birds, pair, lacim_command, tmp_path, monkeypatch
):
    before = {
        rule["id"]: rule["sides"] for rule in lacim_command("shortcuts", "--data", birds[0], "--json")[0]["rules"]
    }
    grown = shutil.copytree(birds[0], tmp_path / "grown")
    for path in sorted(birds[1].iterdir())[:12]:
        shutil.copy(path, grown / birds[2].loc[path.name, "label"])
    after = {rule["id"]: rule["sides"] for rule in lacim_command("shortcuts", "--data", grown, "--json")[0]["rules"]}
    assert "whole1" in before and before["whole1"].items() < after["whole1"].items()
    lacim.train(lacim.Recipe("images", options={"steps": 2}, data=grown), tmp_path / "new", "cpu")
    for models in (pair, (pair[1], tmp_path / "new")):
        facts, _ = lacim_command("report", *models, "--data", grown, "--out", tmp_path / "report.html", "--json")
        assert (
            len(facts["test"][0]["groups"]) > 2 and "background alone tells" in (tmp_path / "report.html").read_text()
        )


def test_the_table_of_weights_keeps_what_was_given_and_evens_a_sampler_as_the_guide_shows(
    birds, lacim_command, tmp_path, monkeypatch
):
    dataset = Plan.of(lacim.Recipe("images", data=birds[0])).dataset()
    files = dataset.inventory.of(dataset.test) + dataset.inventory.of(dataset.train)
    truth = birds[2].loc[[Path(file.name).name for file in files]].assign(code=[file.code for file in files])
    given = truth.groupby(["label", "context"]).head(6)
    option = tags.as_text({name: set(own["code"]) for name, own in given.groupby("context")} | {"gone": {"0a0a0a0a"}})
    _, errors = lacim_command(
        "shortcuts", "--data", birds[0], "--set", f"tags={option}", "--out", tmp_path / "weights.csv"
    )
    rows = list(csv.DictReader((tmp_path / "weights.csv").open(encoding="utf-8-sig")))
    assert (
        "match no file" in errors
        and {Path(r["path"]).name: r["context"] for r in rows if r["context_from"] == "given"}
        == given["context"].to_dict()
    )
    guide = (Path(__file__).parents[2] / "docs/researchers.md").read_text()
    example, made = next(code for code in re.findall("```python\n(.*?)```", guide, re.S) if "Sampler" in code), {}
    monkeypatch.chdir(tmp_path)
    exec(example, made)
    drawn = [made["rows"].iloc[row]["path"] for _ in range(5) for row in made["sampler"]]
    assert 0.28 < np.mean([is_exception(birds[2], path) for path in drawn]) < 0.6 and example.count("\n") <= 10


def test_the_small_network_is_under_30_mb_and_answers_as_the_model_does(birds, pair, lacim_command, tmp_path):
    lacim_command("export", pair[1], "--out", out := tmp_path / "small.onnx", "--small")
    model, session = lacim.load(pair[1]), onnxruntime.InferenceSession(out)
    test = model.plan.dataset().test
    answers = session.run(None, {"input": test.loaded().x.numpy()})[0].argmax(1)
    assert out.stat().st_size < 30e6 and (answers != model.over(test, model.logits).argmax(1).numpy()).sum() <= 1
    about = session.get_modelmeta()
    assert "Forecast" in about.description and json.loads(about.custom_metadata_map["lacim"])["classes"]


def test_an_answered_rule_is_not_asked_about_again(birds, pair, lacim_command):
    words = ["shortcuts", "--data", birds[0], "--json"]
    card, notes = lacim_command(*words)
    answered = lacim_command(*words, "--set", f"confirm={','.join(rule['id'] for rule in card['rules'])}")[1]
    assert "should a rule matter" in notes and "should a rule matter" not in answered
