"""An audit gives a network its pictures as that network expects them."""

import json

import numpy as np
import onnx
import pytest
import torch
from PIL import Image

import lacim_core as lacim
from lacim_core.analysis import pictures as drawing
from lacim_core.analysis.saliency import Explanation
from lacim_core.auditing import probes


@pytest.fixture(autouse=True)
def no_probes(monkeypatch):
    """They take most of an audit's time, and have tests of their own."""
    monkeypatch.setattr(probes, "probed", lambda report, *_: report)


@pytest.mark.slow
def test_the_default_models_export_is_audited_with_the_answers_of_predict(pictures, dinov2, tmp_path, lacim_command):
    lacim.train(lacim.Recipe("images", options={"steps": 5}, data=pictures), tmp_path / "run", "cpu")
    lacim_command("export", tmp_path / "run", "--out", tmp_path / "net.onnx")
    rows, _ = lacim_command("predict", tmp_path / "run", pictures, "--json")
    wrong = {row["file"].removeprefix(f"{pictures}/"): f"/{row['label']}/" not in row["file"] for row in rows}
    assert lacim.audit(tmp_path / "net.onnx", pictures).wrong == wrong and len({row["label"] for row in rows}) == 2


@pytest.mark.parametrize(
    ("beside", "given", "accuracy"),
    [
        ({"do_center_crop": True, "size": {"shortest_edge": 20}, "crop_size": {"height": 16, "width": 16}}, None, 1),
        ({"pretrained_cfg": {"crop_pct": 0.875, "crop_mode": "center"}}, None, 1),
        ({}, 1, 1),
        ({"crop_pct": 0.9}, 0, 0),
        ({}, None, 0),
    ],
)
def test_a_centre_crop_is_made_where_it_is_declared_or_given(beside, given, accuracy, tmp_path):
    graph = """<ir_version: 8, opset_import: ["": 13]> net (float[N, 3, 16, 16] x) => (float[N, 3] y) {
        y = ReduceMean<axes = [2, 3], keepdims = 0>(x) }"""
    onnx.save(onnx.parser.parse_model(graph), tmp_path / "net.onnx")
    (tmp_path / "config.json").write_text(json.dumps(beside))
    for channel, name in enumerate(("red", "green")):
        values = np.zeros((16, 64, 3), np.uint8)
        values[..., 2], values[:, 24:40] = 255, 255 * np.eye(3)[channel]
        (tmp_path / "set" / name).mkdir(parents=True)
        Image.fromarray(values).save(tmp_path / "set" / name / "a.png")
    classes = ["red", "green", "blue"]
    found = lacim.audit(tmp_path / "net.onnx", tmp_path / "set", classes, mean=[0], std=[1], crop=given).to_json()
    assert found["accuracy"] == accuracy
    assert ("squeezed" in " ".join(found["notes"])) == (not beside and given is None)


def test_a_map_over_a_very_large_photo_is_drawn_smaller(monkeypatch):
    monkeypatch.setattr(drawing, "_MOST_PIXELS", 100_000)
    explanation = Explanation(torch.randn(8, 8), True, "")
    sizes = [drawing.over_photo(Image.new("RGB", size), explanation).size for size in ((300, 300), (600, 400))]
    assert sizes == [(300, 300), (300, 200)]
