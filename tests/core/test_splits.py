"""What must never lie on both sides of a split, and what must never move one."""

import shutil

import numpy as np
import pytest
from PIL import Image

import lacim_core as lacim
import made_up
from lacim_core.models.plan import Plan
from lacim_core.models.upgrade import stored_recipe

SPLITS = ("train", "validation", "test")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return made_up.picture_folder(tmp_path_factory.mktemp("set"), 20, ["all"]) / "all"


def dataset_of(data, **options):
    return Plan.of(lacim.Recipe("images", "erm", options={"image_size": 32} | options, data=data)).dataset()


def splits_of(dataset):
    return {file.name: split for split in SPLITS for file in dataset.inventory.of(getattr(dataset, split))}


def test_a_picture_that_was_saved_again_stays_with_its_original(folder, tmp_path):
    folder = shutil.copytree(folder, tmp_path / "set")
    for path in list(folder.glob("*/*.png")):
        Image.open(path).resize((56, 56)).save(path.with_suffix(".jpg"), quality=95)

    def parted(**options):
        splits = splits_of(dataset_of(folder, **options))
        assert len(splits) == 80
        return sum(split != splits[f"{name[:-4]}.png"] for name, split in splits.items())

    assert parted() == 0 < parted(near_copies="apart")


def test_identical_pictures_with_two_labels_are_named(folder, tmp_path):
    folder = shutil.copytree(folder, tmp_path / "set")
    shutil.copy(folder / "cat/0.png", folder / "dog/again.png")
    assert "cat/0.png (cat) and dog/again.png (dog): 2 in all" in " ".join(dataset_of(folder).notes)


@pytest.mark.parametrize("options", [{}, {"sampling": "auto"}, {"test_fold": "2/5"}])
def test_contexts_noted_for_some_pictures_stay_unrecorded_for_the_rest_and_move_no_split(folder, tmp_path, options):
    paths = sorted(folder.glob("*/*.png"))
    tags = [("snow", "grass", "", "", "")[index % 5] for index in range(len(paths))]
    for name, cells in (("plain", [""] * len(paths)), ("tagged", tags)):
        rows = (f"{path},{path.parent.name},{cell}" for path, cell in zip(paths, cells, strict=True))
        (tmp_path / f"{name}.csv").write_text("\n".join(["path,label,context", *rows]))
    tagged = dataset_of(tmp_path / "tagged.csv", **options)
    assert splits_of(tagged) == splits_of(dataset_of(tmp_path / "plain.csv", **options))
    exact = [dataset_of(tmp_path / "tagged.csv", splitting="exact", stratify=how) for how in ("auto", "contexts")]
    assert splits_of(exact[0]) != splits_of(exact[1])
    for row, context in zip(tagged.train.x.tolist(), tagged.train.context.tolist(), strict=True):
        assert tagged.spec.contexts[context] == (tags[row] or "not recorded")


def test_a_test_picture_of_a_fold_keeps_its_own_environments_attributes(pictures):
    dataset = dataset_of(pictures, test_fold="1/4")
    places = [dataset.spec.attributes[index] for index in dataset.test.ds.argmax(1)]
    assert places == [file.environment for file in dataset.inventory.of(dataset.test)]


def test_a_stored_recipe_keeps_its_split():
    recipe = stored_recipe({"format": 2, "dataset": "images", "method": "erm", "seed": 0, "options": {}})
    assert (recipe.options["near_copies"], recipe.options["stratify"]) == ("apart", "contexts")


def rows_of(samples):
    return {row.numpy().tobytes() for row in samples.x}


@pytest.mark.parametrize("shape", [(6,), (200,), (8, 8)])
def test_copies_of_a_row_stay_in_one_split(shape):
    rng = np.random.default_rng(0)
    x, y = rng.random((60, *shape)).astype(np.float32), rng.integers(2, size=60)
    dataset = lacim.Dataset.from_arrays(np.concatenate([x] * 4), np.tile(y, 4))
    train, validation, test = (rows_of(getattr(dataset, split)) for split in SPLITS)
    assert len(train) + len(validation) + len(test) == len(train | validation | test) == 60


def test_rows_of_a_few_categories_are_not_copies():
    x = np.random.default_rng(0).integers(2, size=(400, 3))
    dataset = lacim.Dataset.from_arrays(x, x[:, 0])
    assert rows_of(dataset.train) == rows_of(dataset.test) and len(dataset.test) == 80


def test_drawings_that_chance_repeats_are_not_copies_and_that_is_said():
    rng = np.random.default_rng(0)
    shapes, which = rng.integers(2, size=(40, 8, 8)).astype(np.float32), rng.integers(40, size=400)
    drawn = lacim.Dataset.from_arrays(shapes[which], which % 2, environment=np.arange(400) % 2, test_environment=1)
    assert len(drawn.train) + len(drawn.validation) == 200 and "only 40 different rows" in " ".join(drawn.notes)
    copied = lacim.Dataset.from_arrays(np.concatenate([shapes] * 4), np.arange(160) % 2)
    assert not rows_of(copied.train) & rows_of(copied.test)


X = np.random.default_rng(0).random((60, 4))


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.ma.masked_greater(X, 0.99), np.arange(60) % 2, "x has masked values"),
        (X, np.ma.masked_equal(np.arange(60) % 3, 2), "y has masked values"),
        (X, ["cat", "dog", float("nan")] * 20, "y has no value in row 2"),
        (X, np.array([0, 1, np.nan] * 20), "y "),
        (X, np.full(60, 2.5), "same value in every training row"),
    ],
)
def test_arrays_that_would_give_a_false_score_are_refused(x, y, message):
    with pytest.raises(lacim.InputError, match=message):
        lacim.Dataset.from_arrays(x, y)


def test_a_class_that_is_only_in_the_test_is_named():
    y, site = ["cat", "dog"] * 25 + ["owl"] * 10, ["a"] * 40 + ["b"] * 20
    dataset = lacim.Dataset.from_arrays(X, y, environment=site, test_environment="b")
    assert "No training row has the class owl" in " ".join(dataset.notes)


@pytest.mark.parametrize(("places", "lost"), [(["far"], 8), (["far", "home"], 4)])
def test_validation_pictures_of_an_environment_that_is_not_trained_on_are_counted(folder, tmp_path, places, lost):
    rows = ["path,label,environment,split"]
    for path in sorted(folder.glob("*/*.png")):
        number = int(path.stem)
        split = "validation" if number < 4 else "test" if number < 8 else "train"
        place = places[number % len(places)] if split == "validation" else "home"
        rows.append(f"{path},{path.parent.name},{place},{split}")
    (tmp_path / "set.csv").write_text("\n".join(rows))
    dataset = dataset_of(tmp_path / "set.csv", related="apart", near_copies="apart")
    assert len(splits_of(dataset)) == 40 - lost
    assert [note for note in dataset.notes if "left out" in note] == [
        f"Pictures left out, since they are for validation and their environment is not trained on: {lost}."
    ]
