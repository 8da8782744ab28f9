"""A user's own arrays, and models for other programs."""

import csv
import json
import shutil

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from PIL import Image

import lacim_core as lacim
import made_up
from lacim_core.models import export
from lacim_core.readers.images import as_picture
from lacim_core.shortcuts import scouts

RNG = np.random.default_rng(0)
Y, SITE = np.arange(120) % 2, np.array(["a", "b", "new"])[np.arange(120) // 2 % 3]


def marked(*shape):
    return (0.3 * RNG.random((120, *shape)) + 0.6 * Y.reshape(-1, *[1] * len(shape))).astype(np.float32)


FORMS = {
    "vectors": (1000 * marked(5) + 5e4, (5,)),
    "features": (marked(130), (130,)),
    "grey images": (marked(9, 12), (1, 9, 12)),
    "bytes, channels last": ((255 * marked(8, 8, 3)).astype(np.uint8), (3, 8, 8)),
    "tensors, channels first": (torch.from_numpy(marked(3, 8, 8)), (3, 8, 8)),
    "volumes": (marked(1, 6, 8, 8), (1, 6, 8, 8)),
}


@pytest.mark.slow
@pytest.mark.parametrize(("x", "shape"), FORMS.values(), ids=FORMS)
def test_each_kind_trains_saves_loads_and_predicts_from_what_was_given(x, shape, tmp_path):
    data = lacim.Dataset.from_arrays(x, np.array(["no", "yes"])[Y], environment=SITE, test_environment="new")
    recipe = lacim.Recipe(method="lacim-d", options={"steps": np.int64(60), "learning_rate": np.float32(0.01)})
    lacim.train(recipe, dataset=data).save(tmp_path)
    model = lacim.load(tmp_path)
    assert (model.spec.shape, model.spec.environments, model.result["test"]["count"]) == (shape, ("a", "b"), 40)
    assert [row["label"] for row in model.predict(x[:4]) + model.predict(x[1])] == ["no", "yes", "no", "yes", "yes"]
    assert model.swap(data.test.x[:2], data.test.x[2:4]).shape == (2, *shape)


def test_vectors_are_decoded_and_measurements_predicted_in_their_own_units():
    x = pd.DataFrame(RNG.normal(500, 40, (300, 3)))
    data = lacim.Dataset.from_arrays(x, 2 * x[0] + 7000, environment=np.arange(300) % 2)
    model = lacim.train(lacim.Recipe(method="lacim-ds", options={"steps": 200}), dataset=data)
    assert [row["values"]["y1"] for row in model.predict(x[:5])] == pytest.approx(list(2 * x[0][:5] + 7000), abs=20)
    assert (model.decode(*model.encode(data.test.x)) - data.test.x).abs().mean() < 20


def test_a_model_of_arrays_reads_a_picture_file_and_refuses_another_shape(tmp_path):
    model = lacim.train(
        lacim.Recipe(method="erm", options={"steps": 40}), dataset=lacim.Dataset.from_arrays(marked(9, 12), Y)
    )
    Image.new("RGB", (50, 40), (190, 190, 190)).save(tmp_path / "bright.png")
    assert model.predict(tmp_path / "bright.png")[0]["label"] == "1"
    with pytest.raises(lacim.InputError, match=r"takes \(1, 9, 12\)"):
        model.predict(np.zeros((12, 9)))


def test_a_subject_stays_in_one_split_and_a_context_and_attributes_are_kept():
    data = lacim.Dataset.from_arrays(
        marked(4),
        Y,
        SITE,
        "new",
        subject=np.arange(120) % 50,
        context=Y.astype(float),
        ds=pd.DataFrame({"age": [np.nan, 3.0] * 60}),
    )
    assert not set(data.train.subject.tolist()) & set(data.test.subject.tolist()) and "left out" in data.notes[1]
    assert (data.spec.contexts, data.spec.attributes, data.train.ds.unique().tolist()) == (("0", "1"), ("age",), [3])


def test_a_finished_folder_refuses_other_arrays(tmp_path):
    recipe, x = lacim.Recipe(method="erm", options={"steps": 2}), marked(4)
    first = lacim.train(recipe, tmp_path, dataset=lacim.Dataset.from_arrays(x, Y))
    assert lacim.train(recipe, tmp_path, dataset=lacim.Dataset.from_arrays(x, Y)).result == first.result
    with pytest.raises(lacim.InputError, match="other data"):
        lacim.train(recipe, tmp_path, dataset=lacim.Dataset.from_arrays(x, 1 - Y))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": marked(4)[:50]}, "x has 50 rows"),
        ({"x": np.where(marked(4) > 0.8, np.nan, 0)}, "missing or infinite"),
        ({"x": 255 * marked(8, 8)}, "scale it to 0-1"),
        ({"x": marked(8, 8, 8)}, 'kind="volumes"'),
        ({"x": [[1, 2], [3]]}, "differ in shape"),
        ({"y": np.eye(2)[Y]}, "argmax"),
        ({"y": ["a"] * 120}, "1 classes"),
        ({"y": [None, "a", "b"] * 40}, "no value in row 0"),
        ({"test_environment": "nwe"}, "did you mean new"),
    ],
)
def test_arrays_that_could_be_misread_are_refused(changes, message):
    with pytest.raises(lacim.InputError, match=message):
        lacim.Dataset.from_arrays(**{"x": marked(4), "y": Y, "environment": SITE} | changes)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["digits-lacim-d-learned", "pets-lacim-ds-learned", "brain-phantom-erm"])
def test_onnx_gives_the_models_logits_for_any_batch(name, backbone):
    model = lacim.load(name)
    content = export.as_onnx(model)
    session, x = onnxruntime.InferenceSession(content), torch.rand(3, *model.spec.shape)
    assert np.abs(session.run(None, {"input": x.numpy()})[0] - model.logits(x).numpy()).max() < 1e-3
    assert json.loads(session.get_modelmeta().custom_metadata_map["lacim"])["classes"] == list(model.spec.classes)
    assert b"site-packages" not in content


def test_a_table_holds_each_pictures_answer_s_and_z(lacim_command, pictures, tmp_path):
    options = {"network": "compact", "image_size": 16, "steps": 2, "s_dim": 2, "z_dim": 3}
    model = lacim.train(lacim.Recipe("images", "lacim-d", options=options, data=pictures), tmp_path / "run")
    lacim_command("export", tmp_path / "run", "--out", tmp_path / "all.csv")
    rows = list(csv.DictReader((tmp_path / "all.csv").read_text("utf-8-sig").splitlines()))
    row = next(row for row in rows if row["path"] == "zoo/dog/3.png")
    latent = torch.cat(model.encode(model.prepare(pictures / row["path"]).x[None]), 1)[0]
    assert (len(rows), row["split"], row["label"]) == (48, "test", "dog")
    assert [float(row[name]) for name in ("s1", "s2", "z1", "z2", "z3")] == pytest.approx(latent.tolist(), abs=1e-4)
    made_up.animal((new := shutil.copytree(pictures, tmp_path / "new")) / "zoo/dog/z.png", 1, "snow", 999)
    assert [row[1] for row in export.table_of(model, new)[-2:]] == ["test", ""]


def test_a_tables_columns_are_matched_by_name():
    x = pd.DataFrame(RNG.normal(size=(200, 3)), columns=list("abc"))
    model = lacim.train(
        lacim.Recipe(method="erm", options={"steps": 30}), dataset=lacim.Dataset.from_arrays(x, x.a > 0)
    )
    expected = model.predict(x[:3])
    assert model.predict(x[list("cba")][:3]) == expected and model.predict(x.iloc[0][::-1]) == expected[:1]
    assert model.predict(x.iloc[0].tolist()) == expected[:1]
    with pytest.raises(lacim.InputError, match="no column b"):
        model.predict(x[list("ac")])


@pytest.mark.parametrize("method", ["erm-adjusted", "linear"])
def test_thin_volumes_can_be_searched_for_a_shortcut(method, monkeypatch):
    monkeypatch.setattr(scouts, "_SNAPSHOTS", (1, 2))
    data = lacim.Dataset.from_arrays(marked(1, 2, 32, 32), Y, SITE)
    assert (
        "shortcut"
        in lacim.train(lacim.Recipe(method=method, options={"anchor": "learned", "steps": 1}), dataset=data).result
    )


def test_tensors_in_bfloat16_are_read():
    x = torch.from_numpy(marked(9, 12)).bfloat16()
    assert torch.equal(lacim.Dataset.from_arrays(x, Y).test.x, lacim.Dataset.from_arrays(x.float(), Y).test.x)
    assert as_picture(x[0], "x").image == as_picture(x[0].float(), "x").image
