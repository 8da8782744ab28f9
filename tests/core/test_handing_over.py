"""A trained model in someone else's hands, and the time that work has left."""

import shutil
import zipfile

import pytest

import lacim_core as lacim
from lacim_core.system import progress
from lacim_core.training.run import CARD_FILE, Run


@pytest.fixture
def run(pictures, tmp_path):
    options = {"network": "compact", "steps": 2, "image_size": 32, "batch_size": 8, "swap_weight": 7}
    lacim.train(lacim.Recipe("images", "lacim-d", options=options, data=pictures), tmp_path / "run")
    return Run(tmp_path / "run")


def test_predict_takes_the_downloaded_zip_and_a_folder(run, pictures, tmp_path, lacim_command):
    (archive := tmp_path / "my model.ZIP").write_bytes(run.archive())
    folder = shutil.copytree(pictures / "zoo", tmp_path / "new")
    for litter in (".DS_Store", "notes.txt"):
        (folder / litter).write_text("no picture")
    files = sorted(folder.rglob("*.png"))
    assert (
        lacim_command("predict", archive, folder, "--json")[0]
        == lacim_command("predict", run.folder, *files, "--json")[0]
    )
    (tmp_path / "empty").mkdir()
    assert "holds no pictures" in lacim_command("predict", archive, tmp_path / "empty", status=2)[1]
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as other:
        other.writestr("a.txt", "")
    assert "must hold one finished model" in lacim_command("predict", tmp_path / "other.zip", folder, status=2)[1]


def test_a_card_has_the_command_to_run_and_no_option_that_was_idle(run):
    card = (run.folder / CARD_FILE).read_text("utf-8")
    assert "lacim predict MODEL FOLDER_OF_PICTURES" in card and "| `batch_size` | 8 |" in card
    assert not [name for name in ("swap_weight", "agreement", "manifest", "feature_noise") if name in card]


def test_the_time_left_follows_the_recent_pace_and_starts_anew_with_other_work():
    now = [0.0]
    pace = progress.Pace(lambda: now[0])
    assert pace.left("Reading", 0, 1000) is None
    for second in range(1, 61):  # Half came from a cache at once, and the rest take a second for two.
        now[0] = second
        left = pace.left("Reading", 500 + 2 * second, 1000)
    assert left == pytest.approx(190) and pace.left("Describing", 1, 1000) is None
    assert progress.describe("Reading", 620, 1000, left) == "Reading: 620 of 1,000, about 3 min left"
