import csv
import io
import json
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as some

from benchmarks import publish
from lacim_core import InputError
from lacim_core.cli import main
from lacim_core.cli.parser import build_parser
from lacim_core.methods import METHODS
from lacim_core.system.paths import product_root
from lacim_core.training.sweeps import launch, results, tables
from lacim_core.training.sweeps.grid import read_sweep

SMALL = """
datasets = "simulation"
seeds = [0, 1]
options = { steps = 10, size = 50, environments = 2 }

[[grid]]
name = "Both"
methods = ["erm", "vrex"]
vary = { penalty_weight = [1, 10] }

[[grid]]
name = "Again"
methods = ["erm"]
"""


def sweep_file(tmp_path, text):
    (path := tmp_path / "mine.toml").write_text(text, "utf-8")
    return path


def test_an_option_goes_to_the_methods_that_have_it_and_equal_runs_are_shared(tmp_path):
    sweep = read_sweep(sweep_file(tmp_path, SMALL))
    assert [(cell.grid, cell.recipes[0].method, cell.varied) for cell in sweep.cells] == [
        ("Both", "erm", {}),
        ("Both", "vrex", {"penalty_weight": "1"}),
        ("Both", "vrex", {"penalty_weight": "10"}),
        ("Again", "erm", {}),
    ]
    assert len(sweep.recipes) == 6
    assert read_sweep(sweep_file(tmp_path, "\ufeff" + SMALL.replace("\n", "\r\n"))) == sweep


@pytest.mark.slow
def test_a_sweep_trains_tabulates_and_skips_what_is_finished(tmp_path, home, capsys):
    path, out = sweep_file(tmp_path, SMALL), home / "sweeps/mine"
    assert main(["sweep", str(path), "--workers", "2"]) == 0
    scores = [json.loads(file.read_text())["result"]["test"]["r2"] for file in out.glob("runs/*-erm-*/model.json")]
    row = next(csv.DictReader((out / "results.csv").open()))
    assert float(row["test_r2_mean"]) == pytest.approx(statistics.mean(scores), abs=1e-4)
    assert float(row["test_r2_sd"]) == pytest.approx(statistics.stdev(scores), abs=1e-4)
    assert "| vrex | 10 | last | 2 |" in (out / "results.md").read_text("utf-8")
    assert r"vrex & 10 & last & 2 &" in (out / "results.tex").read_text("utf-8")
    capsys.readouterr()
    assert main(["sweep", str(path), "--json"]) == 0
    printed, progress = capsys.readouterr()
    assert "6 of 6 runs are finished" in progress and json.loads(printed) == results.Results.open(out).to_json()
    assert results.folders()[0] == out


def test_a_failed_run_is_reported_and_counted_as_missing(tmp_path):
    sweep = read_sweep(sweep_file(tmp_path, 'methods = "erm"\noptions = { size = 9999 }'))
    (job,) = launch.unfinished(sweep, tmp_path, "cpu")
    assert "there are 3,600" in launch.perform(job, 2)
    assert "0 of 1" in tables.as_markdown(results.collect(sweep, tmp_path))


def test_slurm_without_sbatch_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="no sbatch"):
        next(launch.run_on_slurm([], launch.Slurm("debug"), tmp_path))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("methods = [", "not valid TOML"),
        ("", "methods must list"),
        ('method = "erm"', "did you mean methods"),
        ('methods = "emr"', "did you mean erm"),
        ('methods = "erm"\noptions = { z_dim = 3 }', "unknown option 'z_dim'"),
        ('methods = "erm"\nvary = { steps = [5, 0] }', "steps: 0 is outside"),
        ('methods = "erm"\nseeds = ["a"]', "seed"),
        ('[grid]\nmethods = "erm"', r"under \[\[grid\]\]"),
        (f'methods = "all"\nseeds = {list(range(1000))}', "limit of 10,000 runs"),
    ],
)
def test_a_bad_sweep_file_is_refused_before_anything_runs(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"mine\.toml.*{message}"):
        read_sweep(sweep_file(tmp_path, text))


values = some.sampled_from(
    ['"erm"', '"all"', "[]", "3", "[[1]]", "{ steps = 2 }", "{ steps = [] }", "[{}]", "true", "2020-01-01"]
)


@given(
    some.dictionaries(
        some.sampled_from(["title", "grid", "name", "datasets", "seeds", "data", "options", "vary"]), values, max_size=3
    )
)
def test_any_toml_is_read_or_refused_and_nothing_else(tmp_path_factory, keys):
    text = "\n".join(f"{key} = {value}" for key, value in ({"methods": '"erm"'} | keys).items())
    try:
        assert read_sweep(sweep_file(tmp_path_factory.getbasetemp(), text)).recipes
    except InputError as error:
        assert "mine.toml" in str(error)


def test_a_users_names_stay_text_in_every_table():
    row = results.Row("=1+1 | 50% a_b", "digits", "erm", {}, "last", [0, 1], 2, {"test_accuracy": [0.5, 0.7]})
    made = results.Results("T", [row])
    assert list(csv.reader(io.StringIO(tables.as_csv(made))))[1][0] == "'=1+1 | 50% a_b"
    assert r"=1+1 \| 50% a\_b" in tables.as_markdown(made) and "60.0 ± 14.1" in tables.as_markdown(made)
    assert r"50\% a\_b" in tables.as_latex(made) and r"60.0 $\pm$ 14.1" in tables.as_latex(made)


@pytest.mark.parametrize("name", ["methods", "noisy", "simulation"])
def test_the_shipped_tables_are_those_of_the_committed_sweep_files(name):
    sweep, shipped = (
        read_sweep(product_root() / f"benchmarks/sweeps/{name}.toml"),
        results.Results.open(results.shipped_folder() / name),
    )
    planned = [
        (cell.grid, cell.recipes[0].method, cell.varied, [recipe.seed for recipe in cell.recipes])
        for cell in sweep.cells
    ]
    assert [(row.grid, row.method, row.varied, row.seeds) for row in shipped.rows] == planned
    assert name != "methods" or {row.method for row in shipped.rows} == set(METHODS)


def test_the_docs_show_the_shipped_tables():
    for name in ("results", "results-brains"):
        page = (product_root() / f"docs/{name}.md").read_text("utf-8")
        assert "<!-- table:" in page and publish.filled(page) == page
    readme = (product_root() / "README.md").read_text("utf-8")
    assert "<!-- headlines -->" in readme and publish.filled(readme) == readme


def test_slurm_takes_no_gpus_when_asked_for_none():
    assert build_parser().parse_args(["sweep", "a.toml", "--slurm-gpus", "0"]).slurm_gpus == 0
