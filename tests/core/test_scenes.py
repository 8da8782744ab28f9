"""Real scene swaps, exact maps, and the commands and report for one folder of pictures."""

import csv

import numpy as np
import pytest
import torch
from PIL import Image

import lacim_core as lacim
import made_up
from lacim_core.analysis import masks, saliency, scenes
from lacim_core.analysis.contexts import Contexts
from lacim_core.data.pixels import as_tensor
from lacim_core.domains.photos import oxford
from lacim_core.models.held_out import own_dataset
from lacim_core.readers.images import read_label_map

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def runs(one_folder, tmp_path_factory):
    folder, options = tmp_path_factory.mktemp("runs"), {"steps": 60, "splitting": "exact"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LACIM_HOME", str(folder))
        for name, method in (("plain", "linear"), ("cured", "")):
            lacim.train(lacim.Recipe("images", method, options=options, data=one_folder), folder / name)
    return folder / "plain", folder / "cured"


def test_proposed_masks_find_the_pet(shared, dinov2):
    overlaps = []
    for pet in oxford.listed(oxford.locate(shared / "data"), "test")[::48]:
        found = masks.propose(as_tensor(lacim.read_image(pet.photo))).values.numpy() > 0.5
        overlaps.append((found & (true := read_label_map(pet.trimap) != 2)).sum() / (found | true).sum())
    assert np.mean(overlaps) > 0.8


@pytest.mark.parametrize("side", [8, 64])
def test_a_blank_picture_gets_a_mask_and_a_swap(dinov2, side):
    blank = scenes.Cutout.of(Image.new("RGB", (side, 3 * side), "grey"))
    assert np.abs(np.asarray(blank.into(blank.scene())).astype(int) - 128).max() <= 1 or blank.mask.doubt


@pytest.mark.parametrize("seed", range(3))
def test_a_stain_that_is_no_object_is_cut_out_by_its_colour(dinov2, seed):
    generator, places = torch.Generator().manual_seed(seed), torch.linspace(-1, 1, 128)
    radius = ((places[:, None] - 0.1 * seed).square() + (1.3 * places).square()).sqrt()
    dark = (25 * (0.5 - radius)).sigmoid()
    x = torch.tensor([0.9, 0.6, 0.6]).view(3, 1, 1) - 0.3 * dark + 0.02 * torch.randn(128, 128, generator=generator)
    found, true = masks.propose(x.clamp(0, 1)).values > 0.5, radius < 0.5
    assert (found & true).sum() / (found | true).sum() > 0.75


def test_a_mask_of_a_picture_with_no_subject_is_in_doubt(dinov2):
    grain = torch.randn(10, 1, 70, 90, generator=torch.Generator().manual_seed(0))
    assert all(masks.propose(x).doubt for x in (0.5 + 0.35 * grain).clamp(0, 1).repeat(1, 3, 1, 1))


def test_a_mask_with_nothing_in_it_or_everything_says_so():
    x = torch.rand(3, 32, 32)
    assert "hardly any" in masks.from_scores(-torch.ones(4, 4), x).doubt
    assert "fill the frame" in masks.from_scores(torch.ones(4, 4), x).doubt


def test_a_donors_subject_is_painted_out_and_the_rest_is_left_alone():
    x, mask = torch.tensor([0.1, 0.5, 0.2]).view(3, 1, 1).repeat(1, 60, 80), torch.zeros(60, 80)
    x[:, 20:40, 30:50], mask[20:40, 30:50] = 1, 1
    assert torch.allclose(scenes.emptied(x, mask), x[:, :1, :1], atol=0.01)


@pytest.mark.parametrize("network", ["dinov2-small", "resnet18"])
def test_a_map_by_patches_adds_up_to_the_classs_lead(pictures, dinov2, backbone, network):
    model = lacim.train(lacim.Recipe("images", "lacim-ds", options={"network": network, "steps": 5}, data=pictures))
    x = model.prepare(pictures / "zoo/cat/0.png").x
    found, grid = saliency.explain(model, x, "patches", label=1), model.backbone.patches(x[None]).grid
    total = torch.nn.functional.interpolate(found.values[None, None], grid, mode="nearest-exact").sum()
    here, usual = model.logits(x[None])[0], model.logits(model.method.encoder.mean[None])[0]
    assert float(total) == pytest.approx(float((here - usual)[1] - (here - usual).mean()), abs=1e-3)


def test_the_command_lists_rules_with_each_files_side_and_writes_a_manifest(one_folder, tmp_path, lacim_command):
    found, said = lacim_command(
        "shortcuts", "--data", one_folder, "--set=confirm=surroundings", "--out", tmp_path / "told.csv", "--json"
    )
    first = found["rules"][0]
    assert (first["id"], first["seen_in"], first["discounted"]) == ("surroundings", "surroundings", True)
    on_snow = [("snow" in name) == bool(side) for name, side in first["sides"].items()]
    assert len(on_snow) == 100 and max(np.mean(on_snow), 1 - np.mean(on_snow)) > 0.95 and "confirm=ID" not in said
    rows = list(csv.DictReader((tmp_path / "told.csv").read_text("utf-8-sig").splitlines()))
    assert len(rows) == 124 and {row["context"] for row in rows} == {"cat background", "dog background"}
    assert lacim_command("inspect", tmp_path / "told.csv", "--json")[0]["images"] == 124
    again, _ = lacim_command("shortcuts", "--data", one_folder, "--set", "dismiss=surroundings", "--json")
    assert not any(rule["discounted"] for rule in again["rules"])


def test_evaluate_gives_groups_to_a_model_that_was_not_told(runs, one_folder, tmp_path, lacim_command):
    files = sorted(one_folder.glob("*/*/*.png"))
    rows = [f"{file},{file.parent.name},{file.name.partition('-')[0]},{file.parents[1].name}" for file in files]
    (tmp_path / "told.csv").write_text("\n".join(["path,label,context,split", *rows]))
    result, _ = lacim_command("evaluate", runs[1], "--data", tmp_path / "told.csv", "--json")
    assert [group["count"] for group in result["test"]["groups"]] == [6, 6, 6, 6]


def test_one_swap_has_one_answer_from_python_the_command_and_the_pages(runs, one_folder, tmp_path, lacim_command):
    model = lacim.load(runs[1])
    contexts = Contexts.of([model], dataset := own_dataset(model))
    picture, scene = contexts.original(dataset.test, 0), contexts.original(dataset.train, 0)
    said, _ = lacim_command("swap", runs[1], picture, "--context", scene, "--out", tmp_path / "swap.png", "--json")
    on_a_page = contexts.cutout(dataset.test, 0).into(contexts.cutout(dataset.train, 0).scene())
    rows = model.swap_scene(picture, scene).data["after"], *model.predict([tmp_path / "swap.png", on_a_page])
    assert all(row["probabilities"] == said["after"]["probabilities"] for row in rows)
    assert len(said["as_z_moves"]) == 5


def test_a_large_jpeg_gets_the_answer_that_its_test_row_gets(runs, tmp_path):
    for number in range(12):
        made_up.animal(tmp_path / "set" / "cd"[number % 2] / f"{number}.jpg", number % 2, "snow", number, 300)
    options = {"network": "compact", "image_size": 32, "steps": 1}
    model = lacim.train(lacim.Recipe("images", "erm", options=options, data=tmp_path / "set"))
    dataset = own_dataset(model)
    assert torch.equal(model.prepare(dataset.inventory.paths[dataset.test.x[0]]).x, dataset.test[:1].loaded().x[0])


def test_explain_takes_a_class_and_writes_the_pictures_own_size(runs, tmp_path, lacim_command):
    Image.open(made_up.animal(tmp_path / "a.png", 0, "snow", 1)).resize((300, 200)).save(tmp_path / "a.png")
    command = "explain", runs[1], tmp_path / "a.png", "--out", tmp_path / "map.png", "--class"
    said, _ = lacim_command(*command, "dog", "--json")
    assert (said["explains"], Image.open(tmp_path / "map.png").size) == ("the evidence for dog", (300, 200))
    assert "class" in lacim_command(*command, "bird", status=2)[1]
    cat, dog = (lacim.load(runs[1]).explain(tmp_path / "a.png", name).data["values"] for name in ("cat", "dog"))
    assert torch.allclose(cat, -dog, atol=1e-5)


def test_the_report_leads_with_its_conclusion_and_needs_no_other_file(runs, tmp_path, lacim_command):
    said, _ = lacim_command("report", *runs, "--out", tmp_path / "report.html", "--json")
    page = (tmp_path / "report.html").read_text("utf-8")
    order = [
        said["conclusion"][:18],
        "The shortcut",
        "What to expect",
        "The test set</h2>",
        "other backgrounds</h2>",
        "Methods",
    ]
    assert sorted(order, key=page.index) == order and 'src="http' not in page
    assert [rate["count"] for rate in said["flips"]] == [24, 24]
    assert "do not share" in lacim_command("report", runs[0], "digits-erm", "--out", tmp_path / "r.html", status=2)[1]
