"""The docs' commands run, on small made-up data under the names that the docs use."""

import re
import shlex
import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import onnx
import pytest

import made_up
from benchmarks import reference
from lacim_core.cli.parser import build_parser
from lacim_core.cli.serving import app_parser
from lacim_core.domains.brains.registration import template
from lacim_core.system.paths import product_root

NETWORK = """<ir_version: 8, opset_import: ["": 13]> net (float[N, 3, 16, 16] x) => (float[N, 2] y) {
    means = ReduceMean<axes = [2, 3], keepdims = 0>(x)
    channels = Constant<value = int64[2] {2, 1}>()
    y = Gather<axis = 1>(means, channels) }"""
BRIEFLY = ["--set", "steps=2", "--set", "simulated_scanners=off"]
SHORTER = {"train": BRIEFLY, "crossval": [*BRIEFLY, "--folds", "2"]}


def commands_of(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    lines = (shlex.split(line, comments=True) for block in blocks for line in block.replace("\\\n", "").splitlines())
    return [words[1:] for words in lines if words[:1] == ["lacim"]]


PAGES = {page.name: commands_of(page) for page in [product_root() / "README.md", *product_root().glob("docs/*.md")]}


def write_answers(path):
    rows = [f"{file.relative_to('photos')},Bengal" for file in (path.parent / "photos").rglob("*.png")]
    path.write_text("\n".join(["path,prediction", *rows]))


def write_atlas(path):
    regions = template.brain(48) * (1 + (np.arange(48) >= 24))[:, None, None]
    nib.save(nib.Nifti1Image(regions.astype(np.int16), template.affine(48)), path)


@pytest.fixture
def makers(pictures, loni):
    """What to put at each path that the docs' commands read. Add to it when a page names another."""
    return {
        "photos": lambda path: made_up.picture_folder(path, classes=("Abyssinian", "Bengal")),
        "new": lambda path: shutil.copytree(pictures / "zoo", path),
        "answers.csv": write_answers,
        "net.onnx": lambda path: onnx.save(onnx.parser.parse_model(NETWORK), path),
        "seven.jpg": lambda path: made_up.animal(path, 0, "snow", 0),
        "pretrained/digits-erm/model.json": lambda path: shutil.copytree(product_root() / path.parent, path.parent),
        "download": lambda path: shutil.copytree(loni, path),
        "scan.nii.gz": lambda path: made_up.scan(path, 99),
        "atlas.nii.gz": write_atlas,
        "labels.tsv": lambda path: path.write_text("index\tname\n1\tleft\n2\tright\n"),
    }


def test_the_page_of_commands_and_options_is_current():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "run `python -m benchmarks.reference`"


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_every_picture_is_shown():
    root, linked = product_root(), set()
    for page in [*root.glob("*.md"), *root.glob("docs/*.md"), *root.glob("pretrained/*/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = (page.parent / path if path else page).resolve()
            assert target.exists() and (not anchor or anchor in anchors_of(target)), (page.name, path, anchor)
            linked.add(target)
    assert set(root.resolve().glob("docs/*.png")) <= linked


def test_every_command_in_the_docs_is_well_formed():
    commands = [words for own in PAGES.values() for words in own]
    assert len(commands) > 15
    for name, *words in commands:
        app_parser().parse_args(words) if name == "app" else build_parser().parse_args([name, *words])


@pytest.mark.slow
@pytest.mark.usefixtures("few_swaps")
@pytest.mark.parametrize("page", sorted(page for page, own in PAGES.items() if {words[0] for words in own} - {"app"}))
def test_a_pages_commands_run_in_order(page, makers, dinov2, tmp_path, monkeypatch, lacim_command):
    monkeypatch.chdir(tmp_path)
    for words in (words for words in PAGES[page] if words[0] != "app"):
        written = Path(words[words.index("--out") + 1]) if "--out" in words else None
        for path in map(Path, words):
            if path.as_posix() in makers and path != written and not path.exists():
                makers[path.as_posix()](path)
        said, notes = lacim_command(*words, *SHORTER.get(words[0], ()))
        assert (said or notes) and (written is None or written.exists()), words
