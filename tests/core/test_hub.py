"""Failed, cut and corrupt downloads of backbones and words, from a server on loopback that answers as the hub does."""

import hashlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import safetensors.torch
import torch
from huggingface_hub import constants, file_download

import lacim_core as lacim
from lacim_core.analysis import masks
from lacim_core.networks import backbones, hub, words
from lacim_core.system import limits, paths

WEIGHTS = safetensors.torch.save({"weight": torch.arange(500.0)})


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        is_weights = self.path.endswith(hub.WEIGHTS)
        body = WEIGHTS if is_weights else b"{}"
        self.send_response(503 if self.server.fault == "failed" else 200)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", (hashlib.sha256 if is_weights else hashlib.sha1)(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return {"cut": b"", "corrupt": body[:-1] + b"?"}.get(self.server.fault, body) if is_weights else body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.fault, server.asked = "", []
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(file_download.time, "sleep", lambda seconds: None)
        monkeypatch.setattr(masks, "_next_try", 0.0)
        monkeypatch.delenv(hub.FOLDER_VARIABLE, raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("fault", ["failed", "cut", "corrupt"])
@pytest.mark.parametrize("what", ["backbone", "words"])
def test_a_bad_download_is_refused_and_leaves_nothing_to_spoil_the_next(what, fault, server):
    repository = words.REPOSITORY if what == "words" else "timm/resnet18.a1_in1k"
    server.fault = fault
    with pytest.raises(hub.MissingBackbone, match="arrived damaged" if fault == "corrupt" else "not be downloaded"):
        words.fetch() if what == "words" else backbones.load("resnet18")
    assert hub.on_disk(repository, hub.WEIGHTS) is None
    server.fault = ""
    assert hub.fetch(repository, hub.WEIGHTS).read_bytes() == WEIGHTS


@pytest.mark.parametrize("name", [hub.WEIGHTS, hub.CONFIG])
def test_a_file_that_is_damaged_in_the_cache_is_fetched_again(name, server):
    sound = (path := hub.fetch("some/net", name)).read_bytes()
    time.sleep(0.01)
    path.write_bytes(sound[:-1] + b"?")
    assert hub.fetch("some/net", name).read_bytes() == sound


def test_no_other_backbone_takes_the_place_of_one_that_cannot_be_fetched(server, pictures):
    hub.fetch("timm/resnet18.a1_in1k", hub.WEIGHTS)
    server.fault = "failed"
    with pytest.raises(hub.MissingBackbone, match=r"dinov2-small.*LACIM_BACKBONES"):
        lacim.train(lacim.Recipe("images", "linear", data=pictures))


def test_masks_ask_the_hub_once_and_not_for_each_picture(server):
    server.fault = "failed"
    assert all("not at hand" in masks.propose(x).doubt for x in torch.rand(3, 3, 32, 32)) and len(server.asked) == 1


def test_a_classroom_downloads_no_backbone(server, monkeypatch):
    monkeypatch.setattr(limits, "_current", limits.Limits(downloads=False))
    with pytest.raises(hub.MissingBackbone, match="downloads are turned off"):
        backbones.load("resnet18")
    assert not server.asked


def test_a_relative_folder_of_backbones_holds_for_a_process_that_starts_elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(hub.FOLDER_VARIABLE, "nets")
    assert paths.as_variables()[hub.FOLDER_VARIABLE] == str(tmp_path / "nets")


@pytest.mark.parametrize(("path", "marked"), [(r"C:\a", r"\\?\C:\a"), (r"\\box\a", r"\\?\UNC\box\a")])
def test_a_path_on_windows_is_marked_as_long_once(path, marked):
    once = paths.of_any_length(paths.Path(path), windows=True)
    assert str(once) == marked == str(paths.of_any_length(once, windows=True))
