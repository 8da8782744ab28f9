"""What differs on other people's machines: Windows, missing packages, other backbones and a bad connection."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import timm
import torch
from huggingface_hub import constants
from safetensors.torch import save_file

import lacim_core as lacim
from lacim_core.analysis import saliency
from lacim_core.errors import command_line
from lacim_core.jobs import worker
from lacim_core.networks import backbones, hub
from lacim_core.system import storage
from lacim_core.training import running
from lacim_core.training.run import Run, State
from support import wait_until


def test_a_file_that_a_reader_holds_on_windows_is_replaced_once_it_lets_go(monkeypatch, tmp_path):
    refusals, replace = [PermissionError()] * 2, Path.replace

    def held(self, target):
        if refusals:
            raise refusals.pop()
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", held)
    monkeypatch.setattr(storage, "_RETRIES", 3)
    storage.write_json(tmp_path / "progress.json", {"step": 2})
    assert storage.read_json(tmp_path / "progress.json") == {"step": 2}
    refusals += [PermissionError()] * 4
    with pytest.raises(PermissionError):
        storage.write_json(tmp_path / "progress.json", {})
    assert [path.name for path in tmp_path.iterdir()] == ["progress.json"]


def test_a_command_is_quoted_for_the_systems_own_shell():
    words = ["--data", "C:\\My scans\\", "--set", "agreement=1,0.9", "C:\\plain"]
    assert command_line(words, windows=True) == '--data "C:\\My scans\\\\" --set "agreement=1,0.9" C:\\plain'
    assert command_line(["my scans", "a=1,2"], windows=False) == "'my scans' a=1,2"


@pytest.mark.slow
def test_training_needs_no_workspaces_packages_and_a_missing_one_is_a_message(tmp_path):
    absent = "streamlit captum mlxtend nibabel nilearn SimpleITK pydicom timm transformers onnx onnxruntime plotly"
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({absent.split()}))\n"
        "from lacim_core.cli import main\n"
        "from lacim_core.data import SOURCES\n"
        "assert [source.title for source in SOURCES.values()]\n"
        "assert main('train --dataset simulation --method erm --set steps=1'.split()) == 0\n"
        "assert main('predict ixi-erm scan.nii'.split()) == 2\n"
    )
    (tmp_path / "scan.nii").write_bytes((348).to_bytes(344, "little") + b"n+1" + bytes(99))
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "this needs nibabel, which is not installed" in done.stderr.splitlines()[-1]


def untrained(name):
    torch.manual_seed(0)
    return backbones.Backbone(name, timm.create_model(name, num_classes=0)).requires_grad_(False).eval()


@pytest.mark.parametrize("name", ["test_mambaout", "test_resnet"])
def test_grad_cam_reads_maps_where_they_lie_whichever_axis_holds_the_channels(name):
    backbone, x, seen = untrained(name), torch.rand(3, 64, 96), []
    backbone.cam_layer_for(x).register_forward_hook(lambda _, given, made: seen.append(made.shape))
    assert saliency.grad_cam(lambda batch: backbone(batch)[:, 0], x, backbone.cam_layer_for(x)).shape == (64, 96)
    assert seen[0] == (1, backbone.network.num_features, 2, 3)
    whole = torch.nn.functional.layer_norm(
        backbone.network((x[None] - backbone.mean) / backbone.spread), (backbone.width,)
    )
    assert torch.allclose(backbone(x[None]), whole, atol=1e-5)


def test_a_picture_that_is_too_small_for_a_backbone_is_told_so():
    with pytest.raises(lacim.InputError, match=r"test_convnext cannot take pictures of 16 × 16 px: .* image_size"):
        untrained("test_convnext")(torch.rand(1, 3, 16, 16))


@contextmanager
def failing_hub(how, monkeypatch, folder):
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(404 if how == "refused" else 200)
            for header in (("ETag", '"abc"'), ("X-Repo-Commit", "0" * 40), ("Content-Length", "1000")):
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            if how == "stalled":
                over.wait()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        settings = {"ENDPOINT": address, "HF_HUB_CACHE": str(folder), "HF_HUB_OFFLINE": False}
        settings["HUGGINGFACE_CO_URL_TEMPLATE"] = address + "/{repo_id}/resolve/{revision}/{filename}"
        for name, value in (settings | {"HF_HUB_DOWNLOAD_TIMEOUT": 0.1}).items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr("huggingface_hub.file_download.time.sleep", lambda seconds: None)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            over.set()
            server.shutdown()


@pytest.mark.parametrize("how", ["refused", "cut", "stalled"])
def test_a_download_that_fails_or_stalls_ends_in_advice_and_leaves_no_weights(how, monkeypatch, tmp_path):
    with failing_hub(how, monkeypatch, tmp_path), pytest.raises(hub.MissingBackbone, match="LACIM_BACKBONES"):
        hub.fetch("nobody/nothing", hub.WEIGHTS)
    assert hub.on_disk("nobody/nothing", hub.WEIGHTS) is None


@pytest.mark.slow
@pytest.mark.skipif(worker.cores() < 2, reason="one core")
def test_under_the_server_warm_workers_train_side_by_side_and_leave_when_it_does(monkeypatch, home):
    worker.keep_warm()
    assert not home.exists()
    server = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    monkeypatch.setenv(worker.SERVER_VARIABLE, str(server.pid))
    runs = []
    try:
        worker.keep_warm(for_files=True)
        assert sum(slot.parent == home for slot in worker._started) == 1
        worker.keep_warm()
        workers = [process for slot, process in worker._started.items() if slot.parent == home]
        options = {"steps": 1_000_000, "size": 50, "environments": 2}
        runs += [worker.submit(lacim.Recipe("simulation", "erm", seed, options)) for seed in (0, 1)]
        wait_until(lambda: all(run.history and run.state is State.RUNNING for run in runs))
        for run in runs:
            run.cancel()
        wait_until(lambda: not any(run.queued for run in runs))
        assert [process.poll() for process in workers] == [None, None]
    finally:
        for run in runs:
            run.cancel()
        server.communicate(b"\n")
    wait_until(lambda: [process.poll() for process in workers] == [0, 0])


@pytest.mark.skipif(not os.access("/proc/self/autogroup", os.W_OK), reason="cores are not shared by session")
def test_a_process_that_gives_way_does_so_with_its_whole_session():
    code = (
        "import os; from lacim_core.system.machine import give_way; give_way(19); "
        "print(os.nice(0), open('/proc/self/autogroup').read().split()[-1])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], start_new_session=True).split() == [b"19", b"19"]


def test_the_test_score_is_there_before_the_slower_measures(monkeypatch, tmp_path):
    early = []
    monkeypatch.setattr(running.findings, "of", lambda *_: early.append(Run(tmp_path).early_test) or {})
    model = lacim.train(lacim.Recipe("simulation", "erm", options={"steps": 1, "size": 50}), tmp_path)
    assert early == [model.result["test"]] and Run(tmp_path).early_test is None


def test_a_vit_whose_first_weights_were_numpy_files_loads_from_safetensors(tmp_path, monkeypatch):
    """It failed with timm 1.0.15, the oldest that is declared."""
    network = timm.create_model(name := "vit_tiny_patch16_224.augreg_in21k_ft_in1k")
    save_file(network.state_dict(), tmp_path / f"{name}.safetensors")
    monkeypatch.setenv(hub.FOLDER_VARIABLE, str(tmp_path))
    assert any(torch.equal(own, network.cls_token) for own in backbones.load(name).parameters())
