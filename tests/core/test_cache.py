"""What the cache keeps, and what it leaves behind."""

import io
import shutil
from types import SimpleNamespace

import psutil
import pytest

import lacim_core as lacim
from lacim_core.models import embedding
from lacim_core.models.plan import Plan
from lacim_core.readers import archives
from lacim_core.system import cache, limits
from lacim_core.workspace import bin, uploads


def test_the_files_of_a_set_in_use_outlast_the_limit_and_others_go(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_current", limits.Limits(cache_bytes=1000))
    old = cache.cache_for(tmp_path / "other", "pictures").path
    for run in range(2):
        pictures = cache.cache_for(tmp_path, "pictures")
        features = cache.cache_for(tmp_path, "features")
        for own in (pictures, features):
            assert bool(own.get(b"key")) == bool(run)
            own.put({b"key": bytes(5000)})
        del pictures, features, own
    assert not old.exists()


def test_a_set_that_the_disk_cannot_hold_is_refused_before_it_is_read(pictures, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100_000))
    with pytest.raises(lacim.InputError, match="free some space, lower image_size"):
        Plan.of(lacim.Recipe("images", "erm", options={"image_size": 64}, data=pictures)).dataset()


def test_an_upload_is_closed_before_it_moves_and_its_features_go_with_the_bin(pictures, backbone, home, monkeypatch):
    """Windows can neither move nor delete a file that is open."""
    monkeypatch.setattr(embedding, "cache_folder", cache.cache_folder)
    files = [(path.relative_to(pictures).as_posix(), path) for path in pictures.glob("*/*/[0-2].png")]
    upload = uploads.store("ann", "images", [(name, io.BytesIO(path.read_bytes())) for name, path in files])
    options = {"network": "resnet18", "image_size": 32}
    dataset = (plan := Plan.of(lacim.Recipe("images", "linear", options=options, data=upload.data))).dataset()
    lacim.train(plan.recipe)
    assert list(home.rglob("features-*.sqlite")) and len(dataset.train.loaded().x)
    deleted = bin.put_data(upload, "ann")
    assert not [file.path for file in psutil.Process().open_files() if file.path.startswith(str(home))]
    deleted.destroy()
    assert not list(home.rglob("*.sqlite"))


def test_what_a_killed_unzip_left_goes_and_a_living_ones_stays(tmp_path):
    (abandoned := cache.cache_folder() / "unpacked/.0a1b2c3d.partial/cat").mkdir(parents=True)
    (tmp_path / "set").mkdir()
    (tmp_path / "set/1.png").touch()
    with archives.staging(abandoned.parents[1]) as living:
        folder = archives.unpacked(tmp_path / shutil.make_archive(tmp_path / "set", "zip", tmp_path / "set"))
        assert living.exists() and not abandoned.parent.exists()
    assert list(folder.parent.iterdir()) == [folder]
