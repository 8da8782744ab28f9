"""Public datasets, from a server on loopback."""

import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import lacim_core as lacim
import made_up
from lacim_core.domains.photos import oxford, waterbirds
from lacim_core.errors import MissingData
from lacim_core.models.plan import Plan
from lacim_core.readers.downloads import Archive
from lacim_core.system import progress


class Files(BaseHTTPRequestHandler):
    def do_GET(self):
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if self.server.takes_ranges else 0
        self.server.starts.append(start)
        body = self.server.files[self.path][start:]
        self.send_response(416 if not body else 206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: self.server.breaks.pop()] if self.server.breaks else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        server.files, server.starts, server.breaks, server.takes_ranges = {}, [], [], True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def served(server, folder, md5=None):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        archive.add(folder, folder.name)
    server.files[f"/{folder.name}"] = content = buffer.getvalue()
    url = f"http://127.0.0.1:{server.server_port}/{folder.name}"
    return Archive(url, 1, hashlib.md5(content).hexdigest() if md5 is None else md5)


@pytest.fixture
def birds(server, tmp_path, monkeypatch):
    folder = made_up.waterbirds(tmp_path / "waterbird_complete95_forest2water2")
    monkeypatch.setattr(waterbirds, "ARCHIVE", served(server, folder, ""))
    monkeypatch.setattr(waterbirds, "TRAINING_GROUPS", [4, 4, 16, 16])
    return Plan.of(lacim.Recipe("waterbirds", "erm", options={"network": "compact", "image_size": 32, "steps": 1}))


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_download_that_broke_off_goes_on(birds, server, takes_ranges):
    server.breaks, server.takes_ranges, told = [5000], takes_ranges, []
    with pytest.raises(lacim.InputError, match="What arrived is kept"):
        birds.fetch()
    with pytest.raises(MissingData, match="download it"):
        birds.dataset()
    with progress.listening(lambda what, *_: told.append(what)):
        birds.fetch()
    birds.fetch()
    assert server.starts == [0, 5000 * takes_ranges] and "Downloading (MB)" in told
    assert birds.dataset().spec.contexts == ("land", "water") and not list(birds.data.parents[1].glob("*.part"))


def test_a_damaged_or_another_set_is_refused_and_leaves_nothing(birds, server, monkeypatch):
    ((name, whole),) = server.files.items()
    server.files[name] = whole[:-6] + bytes([whole[-6] ^ 1]) + whole[-5:]
    with pytest.raises(lacim.InputError, match="arrived damaged"):
        birds.fetch()
    server.files[name] = whole
    monkeypatch.setattr(waterbirds, "TRAINING_GROUPS", [1, 2, 3, 4])
    with pytest.raises(lacim.InputError, match="does not hold Waterbirds"):
        birds.fetch()
    assert not birds.data.parent.exists() and server.starts == [0, 0]


def test_training_shows_the_terms_and_a_sample_keeps_the_shortcut(birds, lacim_command):
    words = "--dataset waterbirds --method erm --set network=compact --set image_size=32 --set steps=1 --set sample=20"
    result, said = lacim_command("train", *words.split(), "--json")
    assert "non-commercial" in said and [group["count"] for group in result["test"]["groups"]] == [2, 2, 2, 2]
    dataset = Plan.of(lacim.Recipe("waterbirds", options={"sample": 20})).dataset()
    assert sum(int((rows.y != rows.context).sum()) for rows in (dataset.train, dataset.validation)) == 4


def test_the_pets_are_checked_against_their_checksums(server, tmp_path, monkeypatch):
    made_up.animal(tmp_path / "images/a.jpg", 0, "snow", 0)
    (tmp_path / "annotations").mkdir()
    (tmp_path / "annotations/test.txt").write_text("a 1 1 1")
    images, notes = (served(server, tmp_path / name) for name in ("images", "annotations"))
    monkeypatch.setattr(oxford, "ARCHIVES", (images, Archive(notes.url, 1, "0" * 32)))
    with pytest.raises(lacim.InputError, match="wrong checksum"):
        oxford.download()
    monkeypatch.setattr(oxford, "ARCHIVES", (images, notes))
    assert (oxford.download() / "images/a.jpg").exists()
