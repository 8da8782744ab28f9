"""What shows only in a process that has imported nothing yet."""

import json
import subprocess
import sys

import nibabel as nib
import pytest

import lacim_core as lacim
import made_up
from lacim_core.readers import images, volumes

# Four threads, which switch often, whatever cores the machine has.
RACE = """
import sys
from lacim_core.cli import main
from lacim_core.system import machine
machine.cores = lambda: 4
sys.setswitchinterval(1e-5)
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.slow
def test_sound_scans_are_all_read_the_first_time(tmp_path):
    for number in range(4):
        made_up.scan(tmp_path / f"set/P{number}/T1.nii.gz", number)
    (tmp_path / "set/cohort.csv").write_text("subject,diagnosis\nP0,NC\nP1,AD\nP2,NC\nP3,AD\n")
    done = subprocess.run([sys.executable, "-c", RACE, "inspect", tmp_path / "set", "--json"], capture_output=True)
    found = json.loads(done.stdout)
    assert not found["skipped"] and len(found["scans"]) == 4


def test_a_fault_of_ours_is_not_called_a_damaged_file(tmp_path, monkeypatch):
    scan, picture = made_up.scan(tmp_path / "t1.nii", 0), made_up.animal(tmp_path / "a.png", 0, "snow", 0)
    monkeypatch.delattr(nib, "Nifti1Pair")
    with pytest.raises(AttributeError):
        lacim.read_volume(scan)
    monkeypatch.setattr(volumes, "_open", lambda *_: bytearray(2**60))
    with pytest.raises(MemoryError):
        lacim.read_volume(scan)
    monkeypatch.setattr(images, "_loaded", lambda *_: None)
    monkeypatch.setattr(images, "_first_of", None)
    monkeypatch.setattr(images, "_upright_rgb", None)
    with pytest.raises(TypeError):
        lacim.read_image(picture)


@pytest.mark.parametrize("through_a_link", [False, True])
def test_no_command_writes_over_a_file_that_it_read(through_a_link, tmp_path, lacim_command):
    table = made_up.waterbirds(tmp_path / "set") / "metadata.csv"
    before, out = table.read_bytes(), tmp_path / "link/metadata.csv" if through_a_link else table
    (tmp_path / "link").symlink_to(table.parent)
    _, said = lacim_command("shortcuts", "--data", table.parent, "--out", out, status=2)
    assert "would be overwritten" in said and table.read_bytes() == before
    (tmp_path / "answers.csv").write_text("of an earlier day")
    lacim_command("predict", "digits-erm", table.parent / "0.Kind/0.jpg", "--out", tmp_path / "answers.csv")
