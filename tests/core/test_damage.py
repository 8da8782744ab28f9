"""Damage, limits and deletion."""

import errno
import io
import json
import shutil
import time
import zipfile
from datetime import date

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

import lacim_core as lacim
from lacim_core.analysis.report import model_card
from lacim_core.jobs import worker
from lacim_core.models.plan import Plan
from lacim_core.readers import archives, cells, tables
from lacim_core.system import wording
from lacim_core.training import memory, running
from lacim_core.training.run import CHECKPOINT_FILE, Run
from lacim_core.training.sweeps.grid import read_sweep
from lacim_core.workspace import bin, uploads

TINY = lacim.Recipe("simulation", "erm", options={"steps": 4})


def table(tmp_path, content, *expected):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return tables.read_table(tmp_path / "t.csv", expected or ["a", "b"])


def test_blank_lines_never_cut_a_table_short(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 50)
    for ending in ("\r\r\n", "\n\n", "\n,\n"):
        assert len(table(tmp_path, f"path,label{ending}" + f"c,d{ending}" * 30).rows) == 30
    with pytest.raises(lacim.InputError, match="beyond the limit"):
        table(tmp_path, "path,label\n" + "a,b\n" * 60)


@pytest.mark.parametrize("word", ["niño", "naïve", "São Paulo", "größe"])
def test_western_text_from_excel_is_read_once_its_encoding_is_given(tmp_path, word):
    text = "path,label\n" + "".join(f"f{n}.png,{word if n % 2 else 'perro'}\n" for n in range(8))
    with pytest.raises(lacim.InputError, match=f"line 3.*encoding=cp1252 .Western European: {word}"):
        table(tmp_path, text.encode("cp1252"), "label").column("label")
    assert tables.read_table(tmp_path / "t.csv", ["label"], "cp1252").column("label")[1] == word


def test_another_column_cannot_turn_a_decimal_into_thousands(tmp_path):
    assert cells.numbers(table(tmp_path, 'a,b\n1.234,"1,2"\n'), "a") == [1.234]
    assert cells.numbers(table(tmp_path, "a;b\n1,234;1,2\n"), "a") == [1.234]
    with pytest.raises(lacim.InputError, match="thousands or decimals"):
        cells.numbers(table(tmp_path, "a;b\n1.234;1,2\n"), "a")
    assert cells.dates(table(tmp_path, "d\n12/25/98\n12/25/07\n"), "d") == [date(1998, 12, 25), date(2007, 12, 25)]


def test_the_costly_files_are_read_or_refused(shared):
    folder = shared / "inputs/limits"
    assert len(tables.read_table(folder / "far-column.xlsx", ["path"]).rows) == 20_000
    assert tables.read_table(folder / "formatted-last-column.xlsx", ["path"]).headings == ("path", "label")
    for name in ("wide-short.csv", "bigint.toml", "dotted.toml"):
        with pytest.raises(lacim.InputError, match=f"{name}.*limit"):
            read_sweep(folder / name) if name.endswith("toml") else tables.read_table(folder / name, ["path"])


def test_a_dicom_picture_takes_its_window_and_inversion(shared, tmp_path):
    file = pydicom.dcmread(shared / "inputs/folders/dicom-2d-pictures/images/x0.dcm")
    file.PixelData = np.repeat(np.array([0, 900, 1000, 4000], "<u2"), 64).tobytes()
    file.WindowCenter, file.WindowWidth, file.PhotometricInterpretation = 1000, 400, "MONOCHROME1"
    file.preamble = b"II*\0".ljust(128, b"\0")
    file.save_as(tmp_path / "a.dcm")
    assert np.array(lacim.read_image(tmp_path / "a.dcm"))[::4, 0, 0].tolist() == [255, 191, 127, 0]
    writer = sitk.ImageFileWriter()
    writer.SetFileName(str(tmp_path / "b.dcm"))
    writer.SetUseCompression(True)
    writer.SetCompressor("JPEG")
    writer.Execute(sitk.GetImageFromArray(np.array([[0, 100], [200, 1000]], np.uint16)))
    assert np.array(lacim.read_image(tmp_path / "b.dcm"))[..., 0].tolist() == [[0, 26], [51, 255]]


@pytest.mark.parametrize("page", [0, 1, 2, 7, 30])
def test_a_damaged_cache_is_rebuilt_and_costs_no_picture(pictures, home, page):
    plan = Plan.of(lacim.Recipe("images", "erm", data=pictures))
    before = plan.dataset().train.loaded().x
    with next(home.glob("cache/pictures-*")).open("r+b") as file:
        file.seek(4096 * page + (8 if page > 2 else 0))
        file.write(b"\xa5" * 4000)
    assert plan.dataset().train.loaded().x.equal(before)


def test_a_checkpoint_with_one_wrong_byte_is_refused(tmp_path):
    def stop(row):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lacim.train(TINY, tmp_path, "cpu", stop)
    content = bytearray((tmp_path / CHECKPOINT_FILE).read_bytes())
    content[-9] ^= 1
    (tmp_path / CHECKPOINT_FILE).write_bytes(content)
    with pytest.raises(lacim.InputError, match="damaged"):
        lacim.train(TINY, tmp_path, "cpu")


@pytest.mark.parametrize("result", [[1], {"test": 3}, {"test": {"accuracy": "high"}}])
def test_one_bad_model_does_not_hide_the_rest(home, lacim_command, result):
    (folder := home / "runs/bad").mkdir(parents=True)
    (folder / "model.json").write_text(json.dumps({"format": 1, "recipe": TINY.to_json(), "result": result}))
    out, errors = lacim_command("models")
    assert "digits-erm" in out and "bad/model.json is damaged" in errors


def test_the_worker_outlives_a_run_that_is_deleted_under_it(no_worker, monkeypatch):
    first, second = worker.submit(TINY), worker.submit(TINY)
    execute = running.execute
    monkeypatch.setattr(
        running, "execute", lambda run, device, _: execute(run, device, lambda row: shutil.rmtree(first.folder, True))
    )
    worker.work()
    assert second.finished and not first.folder.exists()


def test_a_full_disk_or_a_home_that_cannot_be_written_gives_a_message(
    tmp_path, home, pictures, lacim_command, monkeypatch
):
    home.write_text("a file, where the folder should be")
    assert str(home) in lacim_command("inspect", shutil.make_archive(tmp_path / "set", "zip", pictures), status=2)[1]
    (tmp_path / "s.toml").write_text('datasets = "simulation"\nmethods = "erm"\noptions = {steps = 4}')
    lacim.train(TINY, tmp_path / "out/runs/one")

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    assert "No space left" in lacim_command("sweep", tmp_path / "s.toml", "--out", tmp_path / "out", status=2)[1]


def test_a_batch_that_cannot_fit_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 24 * 10**9)
    options = {"batch_size": 1024, "network": "paper", "grid": 96}
    for method in ("erm", "lacim-ds"):
        with pytest.raises(lacim.InputError, match=r"batch_size: a batch of 1,024 needs about [\d,]+ GB"):
            lacim.train(lacim.Recipe("brain-phantom", method, options=options), tmp_path / "run", "cpu")
    assert not (tmp_path / "run").exists()


def test_a_users_words_stay_text_in_markdown():
    data = lacim.Dataset.from_arrays(np.eye(60)[:, :4], ["a|$b$", "_c_"] * 30)
    card = model_card(lacim.train(lacim.Recipe(method="erm", options={"steps": 1}), dataset=data))
    assert wording.markdown("a|$b$ _c_") == r"a\|\$b\$ \_c\_" and "|$" not in card and "_c_" not in card


def test_the_bin_undoes_and_then_leaves_no_pixels_even_under_a_linked_home(pictures, tmp_path, monkeypatch):
    (real := tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to(real)
    monkeypatch.delenv("LACIM_HOME")
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: tmp_path / "link")
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for path in pictures.rglob("*.png"):
            archive.write(path, path.relative_to(pictures))
    (tmp_path / "set.zip").write_bytes(buffer.getvalue())
    sets = [
        uploads.store("ann", "images", [("a.zip", buffer)]),
        uploads.point_to("ann", "images", str(tmp_path / "set.zip")),
    ]
    for upload in sets:
        Plan.of(lacim.Recipe("images", "erm", data=upload.data)).dataset()
        upload.remember(title="Mine", options={"exclude": "0a"})
        bin.put_data(upload, "ann").restore()
        assert (upload.title, upload.options) == ("Mine", {"exclude": "0a"})
        assert bin.put_data(upload, "ann") and bin.put_data(upload, "ann") is None
    assert len(bin.listed("ann")) == 2 and not uploads.listed("ann", "images")
    assert bin.listed("bob") == bin.listed("ann")  # Outside a classroom there is one user.
    bin.listed("ann")[0].destroy()
    monkeypatch.setattr(time, "time", lambda now=time.time(): now + 8 * 86_400)  # noqa: B008
    assert not bin.listed("ann") and not [path for path in real.rglob("*") if path.is_file()]
    assert (tmp_path / "set.zip").exists() and not Run.saved()


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA])
def test_a_zip_file_whose_packed_bytes_are_damaged_is_refused(compression, tmp_path):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        archive.writestr("a.txt", str(list(range(999))))
    damaged = buffer.getvalue()[:44] + b"\xff" * 40 + buffer.getvalue()[84:]
    with pytest.raises(lacim.InputError, match="is damaged"):
        archives.unpack(io.BytesIO(damaged), "a.zip", tmp_path)
