"""One function for each command. Each imports what it needs, since torch takes seconds to load."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lacim_core import catalog
from lacim_core.errors import InputError
from lacim_core.recipe import Recipe
from lacim_core.storage import read_json, write_bytes

if TYPE_CHECKING:
    from torch import Tensor

    from lacim_core.model import Prediction

_PICTURE_SIDE = 280


@dataclass(frozen=True)
class Output:
    value: Any  # printed with --json
    text: str  # printed without
    notes: Sequence[str] = ()  # for standard error
    status: int = 0


def models(arguments: Namespace) -> Output:
    entries, problems = catalog.entries()
    rows, table = [], [("NAME", "DATASET", "METHOD", "TEST", "KIND")]
    for entry in entries:
        recipe, test = entry.recipe, entry.result.get("test", {})
        score = {name: test[name] for name in ("accuracy", "r2") if name in test}
        about = {"name": entry.name, "dataset": recipe.dataset, "method": recipe.method, "seed": recipe.seed}
        rows.append(about | {"pretrained": entry.pretrained, "path": str(entry.folder), "test": score})
        shown = "".join(f"R² {value:.2f}" if name == "r2" else f"{value:.1%}" for name, value in score.items())
        table.append((entry.name, recipe.dataset, recipe.method, shown, "pretrained" if entry.pretrained else "saved"))
    return Output(rows, _table(table), problems)


def options(arguments: Namespace) -> Output:
    from lacim_core.options import as_text, declared
    from lacim_core.plan import PRESET, Plan

    plan = Plan.of(Recipe(arguments.dataset, arguments.method))
    known = declared(type(plan.source.options)) | declared(type(plan.method_options)) | {"preset": PRESET}
    values = vars(plan.source.options) | vars(plan.method_options) | {"preset": "default"}
    rows = [
        {"name": name, "default": as_text(values[name], option.separators), "help": option.help}
        | ({"choices": option.choices} if option.choices else {"low": option.low, "high": option.high})
        for name, option in known.items()
    ]
    return Output(rows, _table((f"{row['name']}={row['default']}", str(row["help"])) for row in rows))


def train(arguments: Namespace) -> Output:
    recipe = _recipe(arguments)

    from lacim_core.plan import Plan
    from lacim_core.runs import training
    from lacim_core.runs.run import new_folder

    steps, out = Plan.of(recipe).method_options.steps, arguments.out or new_folder(recipe)

    def report(row: dict[str, Any]) -> None:
        losses = "  ".join(f"{name} {value:.3g}" for name, value in row["losses"].items())
        print(f"step {row['step']}/{steps}  {row['seconds']:.0f} s  {losses}", file=sys.stderr)

    with redirect_stdout(sys.stderr):  # A download prints its progress.
        model = training.train(recipe, out, arguments.device, report)
    return replace(_result(model.result), notes=[f"the model is in {out}"])


def evaluate(arguments: Namespace) -> Output:
    model = catalog.load(arguments.model)

    from lacim_core.analysis import evaluation
    from lacim_core.plan import Plan

    with redirect_stdout(sys.stderr):
        dataset = Plan.of(replace(model.recipe, data=arguments.data or model.recipe.data)).dataset()
    return _result(model.result | evaluation.evaluate(model, dataset))


def predict(arguments: Namespace) -> Output:
    model = catalog.load(arguments.model)
    if arguments.paint is not None:
        model.spec.context_index(arguments.paint)  # A wrong name is the option's fault, not every file's.
    prepared, refused = {}, {}
    for file in arguments.files:
        try:
            prepared[file] = model.prepare(file, arguments.paint)
        except InputError as error:
            refused[file] = {"file": file, "error": str(error)}
    answers = dict(zip(prepared, model.predict_prepared(list(prepared.values()), arguments.search), strict=True))
    table = [(file, _answer(row), "; ".join(row["warnings"])) for file, row in answers.items()]
    rows = [answers.get(file) or refused[file] for file in arguments.files]
    return Output(rows, _table(table), [row["error"] for row in refused.values()], 2 if refused else 0)


def explain(arguments: Namespace) -> Output:
    out, model = _png_path(arguments.out, arguments.file), catalog.load(arguments.model)

    from lacim_core.analysis import pictures, saliency

    given = model.prepare(arguments.file, arguments.paint)
    explanation = saliency.explain(model, given.x, arguments.how, arguments.target, arguments.search)
    _save(pictures.overlay(given.x, explanation), out)
    row = model.predict_prepared([given], arguments.search)[0]
    value = {**row, "with": arguments.how, "explains": explanation.of, "out": str(out)}
    return Output(value, f"{out}: {arguments.how} of {explanation.of}", given.warnings)


def swap(arguments: Namespace) -> Output:
    out, model = _png_path(arguments.out, arguments.file, arguments.context), catalog.load(arguments.model)
    if not model.spec.is_image:
        raise InputError(f"swap draws an image, and {arguments.model} is a model of {model.recipe.dataset}")
    given = model.prepare(arguments.file, arguments.paint)
    donor = model.prepare(arguments.context, arguments.paint_context)
    _save(model.swap(given.x[None], donor.x[None])[0], out)
    warnings = [f"{item.name}: {warning}" for item in (given, donor) for warning in item.warnings]
    value = {"file": given.name, "context": donor.name, "out": str(out), "warnings": warnings}
    return Output(value, f"{out}: S of {given.name} with Z of {donor.name}", warnings)


def sweep(arguments: Namespace) -> Output:
    from lacim_core.sweeps import grid, launch, results, tables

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
        from lacim_core.runs.devices import choose_device

        choose_device(arguments.device)
        outcomes = launch.run_locally(jobs, arguments.workers)
    for number, (job, failure) in enumerate(outcomes if jobs else (), 1):
        print(f"{number}/{len(jobs)}  {job.folder.name}  {'failed' if failure else 'finished'}", file=sys.stderr)
        failures += [f"{job.folder.name}: {failure}"] * bool(failure)
    collected = results.collect(plan, out)
    tables.write_all(collected, out)
    notes = [*failures, f"the tables are in {out}"]
    return Output(collected.to_json(), tables.as_markdown(collected).rstrip(), notes, 1 if failures else 0)


def _answer(row: "Prediction") -> str:
    if "values" in row:
        return "  ".join(f"{name} {value:.3f}" for name, value in row["values"].items())
    return f"{row['label']}  {row['probabilities'][row['label']]:.1%}"


def _recipe(arguments: Namespace) -> Recipe:
    recipe = Recipe()
    if arguments.recipe:
        document = read_json(Path(arguments.recipe))
        recipe = Recipe.from_json(document.get("recipe", document), arguments.recipe)
    chosen = dict(recipe.options)
    for setting in arguments.set:
        name, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set {setting}: write it as KEY=VALUE")
        chosen[name.strip()] = value.strip()
    given = {name: getattr(arguments, name) for name in ("dataset", "method", "seed", "data")}
    return replace(recipe, options=chosen, **{name: value for name, value in given.items() if value is not None})


def _result(result: dict[str, Any]) -> Output:
    from lacim_core.analysis.report import result_rows

    heading = f"{result['method']} on {result['dataset']}, seed {result['seed']}"
    return Output(result, f"{heading}\n{_table(result_rows(result))}")


def _png_path(name: str, *inputs: str) -> Path:
    path = Path(name)
    if path.suffix.lower() != ".png":
        raise InputError(f"--out {name}: the name must end in .png")
    if any(path.resolve() == Path(given).resolve() for given in inputs):
        raise InputError(f"--out {name} is also an input, and would be overwritten")
    return path


def _save(x: "Tensor", path: Path) -> None:
    from lacim_core.analysis.pictures import png_bytes, to_image

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(path, png_bytes(to_image(x, _PICTURE_SIDE)))
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from error


def _table(rows: Iterable[Sequence[str]]) -> str:
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
