"""The commands that list, train and measure. Each imports what it needs, since torch takes seconds to load."""

import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import lacim_core
from lacim_core.cli.output import Output, table
from lacim_core.cli.parser import settings
from lacim_core.config.recipe import Recipe
from lacim_core.errors import InputError, unknown
from lacim_core.models import catalog
from lacim_core.models.results import Result
from lacim_core.models.upgrade import stored_recipe
from lacim_core.system.storage import read_json


def models(arguments: Namespace) -> Output:
    entries, problems = catalog.entries()
    rows, lines = [], [("NAME", "DATASET", "METHOD", "TEST", "KIND")]
    for entry in entries:
        recipe, test = entry.recipe, entry.result.get("test", {})
        score = {name: test[name] for name in ("accuracy", "r2") if name in test}
        about = {"name": entry.name, "dataset": recipe.dataset, "method": recipe.method, "seed": recipe.seed}
        about |= {"anchor": recipe.options["anchor"]} if "anchor" in recipe.options else {}
        rows.append(about | {"pretrained": entry.pretrained, "path": str(entry.folder), "test": score})
        shown = "".join(f"R² {value:.2f}" if name == "r2" else f"{value:.1%}" for name, value in score.items())
        lines.append(
            (entry.name, recipe.dataset, recipe.method_name, shown, "pretrained" if entry.pretrained else "saved")
        )
    return Output(rows, table(lines), problems)


def options(arguments: Namespace) -> Output:
    from lacim_core.config.options import as_text
    from lacim_core.models.plan import PRESET, Plan

    plan = Plan.of(Recipe(arguments.dataset, arguments.method))
    known = plan.declared | {"preset": PRESET}
    values = vars(plan.source.options) | vars(plan.method_options) | {"preset": "default"}
    rows = [
        {"name": name, "default": as_text(values[name], option.separators), "help": option.help}
        | ({"choices": option.choices} if option.choices else {})
        | ({} if option.choices or option.pattern else {"low": option.low, "high": option.high})
        for name, option in known.items()
    ]
    return Output(rows, table((f"{row['name']}={row['default']}", str(row["help"])) for row in rows))


def train(arguments: Namespace) -> Output:
    recipe = _recipe(arguments)

    from lacim_core.models.plan import Plan
    from lacim_core.system.machine import reuse_freed_memory
    from lacim_core.training import running
    from lacim_core.training.run import new_folder

    plan = Plan.of(recipe)
    steps, out = plan.method_options.steps, arguments.out or new_folder(plan.recipe)

    def report(row: dict[str, Any]) -> None:
        losses = "  ".join(f"{name} {value:.3g}" for name, value in row["losses"].items())
        print(f"step {row['step']}/{steps}  {row['seconds']:.0f} s  {losses}", file=sys.stderr)

    if plan.source.terms and plan.data and not plan.data.exists():
        print(f"lacim: this is {plan.source.credit}. {plan.source.terms}", file=sys.stderr)
    reuse_freed_memory()
    model = running.train(recipe, out, arguments.device, report)
    return replace(_result({"title": model.plan.title} | model.result), notes=[f"the model is in {out}"])


def evaluate(arguments: Namespace) -> Output:
    model = lacim_core.load(arguments.model, arguments.device)

    from lacim_core.analysis import evaluation
    from lacim_core.config.options import declared
    from lacim_core.models import held_out

    changes, own = settings(arguments.set), declared(model.source.options_type)
    if strange := [name for name in changes if name not in own]:
        raise unknown(f"{model.recipe.dataset} option", strange[0], own)
    plan, dataset, same = held_out.data_for(model, arguments.data, changes)
    for part in ("shape", "classes", "targets"):
        if (theirs := getattr(dataset.spec, part)) != (ours := getattr(model.spec, part)):
            raise InputError(f"{arguments.model} was trained with the {part} {ours}, and this data has {theirs}")
    kept = model.result if same and not dataset.caveat else evaluation.of_training(model.result)
    return _result(kept | evaluation.evaluate(model.on(plan, dataset.spec), dataset))


def sweep(arguments: Namespace) -> Output:
    from lacim_core.training.sweeps import grid, launch, results, tables

    path = Path(arguments.file)
    plan, out = grid.read_sweep(path), Path(arguments.out or results.saved_folder() / path.stem)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--out {out} cannot be written: {error.strerror}") from error
    jobs, failures = launch.unfinished(plan, out, arguments.device), []
    print(f"{len(plan.recipes) - len(jobs)} of {len(plan.recipes)} runs are finished already", file=sys.stderr)
    if arguments.slurm:
        slurm = launch.Slurm(arguments.slurm, arguments.slurm_minutes, arguments.slurm_cpus, arguments.slurm_gpus)
        outcomes = launch.run_on_slurm(jobs, slurm, out / "slurm", arguments.workers)
    else:
        from lacim_core.system.devices import choose_device

        choose_device(arguments.device)
        outcomes = launch.run_locally(jobs, arguments.workers)
    for number, (job, failure) in enumerate(outcomes if jobs else (), 1):
        print(f"{number}/{len(jobs)}  {job.folder.name}  {'failed' if failure else 'finished'}", file=sys.stderr)
        failures += [f"{job.folder.name}: {failure}"] if failure else []
    collected = results.collect(plan, out)
    tables.write_all(collected, out)
    notes = [*failures, f"the tables are in {out}"]
    return Output(collected.to_json(), tables.as_markdown(collected).rstrip(), notes, 1 if failures else 0)


def _recipe(arguments: Namespace) -> Recipe:
    recipe = Recipe()
    if arguments.recipe:
        document = read_json(Path(arguments.recipe))
        recipe = stored_recipe(document.get("recipe", document), arguments.recipe)
    given = {
        name: value for name in ("dataset", "method", "seed", "data") if (value := getattr(arguments, name)) is not None
    }
    chosen = settings(arguments.set)
    if not arguments.recipe:
        return replace(recipe, options=chosen, **given)

    from lacim_core.models.plan import revised

    return revised(recipe, given, chosen)


def _result(result: Result) -> Output:
    from lacim_core.analysis.report import result_rows

    heading = f"{result['method']} on {result['dataset']}, seed {result['seed']}: {result['title']}"
    return Output(result, f"{heading}\n{table(result_rows(result))}")
