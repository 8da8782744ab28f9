"""What keeps the suite short: work that many tests would repeat is done once, and measures that they ignore are cut."""

import os
import zlib
from functools import lru_cache

import numpy as np
import pytest
import torch

from lacim_core.analysis import contexts, evaluation, masks
from lacim_core.domains.brains.registration import alignment, registration
from lacim_core.domains.brains.synthetic import phantom, phantoms
from lacim_core.models import embedding
from lacim_core.reports import comparison
from lacim_core.system import machine


def pytest_configure():
    machine.collect_seldom()
    machine.reuse_freed_memory()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes a whole file, for its fixtures, and all the browser's tests, for their one wheel and server."""
    for item in items:
        group = "browser" if item.path.parent.name == "browser" else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(autouse=True, scope="session")
def slow_work_done_once(tmp_path_factory):
    """Each test has a home of its own, and would otherwise draw, register and describe the same inputs again."""
    own = tmp_path_factory.getbasetemp()
    features = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "features"  # for all of a run's workers
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(embedding, "cache_folder", lambda: features)
        patch.setattr(phantom, "_head", lru_cache(1300)(phantoms.head))
        patch.setattr(registration, "register", _remembered(registration.register, _scan_key))
        patch.setattr(masks, "patches_of", _remembered(masks.patches_of, _picture_key))
        yield


@pytest.fixture(autouse=True)
def short_measures(monkeypatch):
    """Every run ends by searching for S and Z of 250 subjects, which takes longer than a test's few steps."""
    monkeypatch.setattr(evaluation, "SEARCH_SUBJECTS", 8)
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def few_swaps(monkeypatch):
    """Each swap of a background is a pass of the backbone."""
    for module, name, value in (
        (contexts, "MOST_SWAPPED", 4),
        (contexts, "DONORS", 1),
        (contexts, "_LARGEST_DONOR", 2),
        (comparison, "_SHOWN", 1),
    ):
        monkeypatch.setattr(module, name, value)


def _remembered(function, key_of):
    known = {}

    def once(*arguments, **named):
        if (key := key_of(*arguments, **named)) not in known:
            if len(known) > 200:
                del known[next(iter(known))]
            known[key] = function(*arguments, **named)
        return known[key]

    return once


def _scan_key(image, notes=(), name=None):
    """With the aligner, which some tests replace."""
    values = np.ascontiguousarray(image.get_fdata(dtype=np.float32))
    return values.shape, zlib.crc32(values), image.affine.tobytes(), notes, alignment.align


def _picture_key(x, *size):
    return x.shape, zlib.crc32(x.contiguous().numpy()), size, masks._backbone()
