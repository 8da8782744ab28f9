"""The commands that take the user's files to a model: predict, explain and swap."""

import os
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lacim_core.analysis import predictions
from lacim_core.cli.output import Output, table
from lacim_core.errors import InputError
from lacim_core.models import catalog
from lacim_core.readers.folders import picture_files
from lacim_core.system import progress, spreadsheets
from lacim_core.system.storage import write_bytes

if TYPE_CHECKING:
    from torch import Tensor

    from lacim_core.data.source import Prepared
    from lacim_core.models.model import Model

_PICTURE_SIDE = 280


def predict(arguments: Namespace) -> Output:
    out = arguments.out and target(arguments.out, (".csv", ".xlsx"), *arguments.files)
    model = catalog.load(arguments.model, arguments.device)
    if arguments.paint is not None:
        model.swap_index(arguments.paint)  # A wrong name is the option's fault, not every file's.
    rows: list[Mapping[str, Any]] = []
    files = []
    for name in arguments.files:
        if not (model.spec.is_image and os.path.isdir(name)):  # noqa: PTH112 - A scan may itself be a folder.
            files.append(name)
        elif found := picture_files(Path(name)):
            files += map(str, found)
        else:
            raise InputError(f"{name} holds no pictures")
    for file in progress.counted("Answering", files, len(files)):
        try:
            given = model.prepare(file, arguments.paint)
        except InputError as error:
            rows.append({"file": file, "error": str(error)})
        else:
            rows += model.predict_prepared([given], arguments.search)
    if out:
        form = spreadsheets.as_csv if out.suffix.lower() == ".csv" else spreadsheets.as_xlsx
        write(out, form(predictions.as_rows({arguments.model: rows})))
    lines = [(row["file"], _answer(row), "; ".join(row["warnings"])) for row in rows if "error" not in row]
    errors = [row["error"] for row in rows if "error" in row]
    return Output(rows, table(lines), errors, 2 if errors else 0)


def explain(arguments: Namespace) -> Output:
    model = catalog.load(arguments.model, arguments.device)
    source = model.source
    reports = (".html",) if source.can("anatomy") else ()
    out = target(arguments.out, (*source.file_endings, *reports), arguments.file)
    if arguments.atlas and out.suffix.lower() != ".html":
        raise InputError("--atlas is for the report of a brain scan: end --out in .html")

    from lacim_core.analysis import pictures, saliency

    given = model.prepare(arguments.file, arguments.paint)
    explanation = saliency.explain(model, given.x, arguments.how, arguments.target, arguments.search)
    if out.suffix.lower() == ".html":
        write(out, _report(model, given, arguments).encode())
    else:
        own = source.as_file(explanation.values, given, out.name, is_map=True)
        write(out, own or _png(pictures.overlay(given.x, explanation)))
    row = model.predict_prepared([given], arguments.search)[0]
    value = {**row, "with": arguments.how, "explains": explanation.of, "out": str(out)}
    return Output(value, f"{out}: {arguments.how} of {explanation.of}", row["warnings"])


def swap(arguments: Namespace) -> Output:
    model = catalog.load(arguments.model, arguments.device)
    out = target(arguments.out, model.source.file_endings, arguments.file, arguments.context)
    if len(model.spec.shape) == 1:
        raise InputError(f"swap draws an image, and {arguments.model} is a model of {model.recipe.dataset}")
    given = model.prepare(arguments.file, arguments.paint)
    donor = model.prepare(arguments.context, arguments.paint_context)
    swapped = model.swap(given.x[None], donor.x[None], arguments.keep_detail)
    warnings = [f"{item.name}: {warning}" for item in (given, donor) for warning in item.warnings]
    if model.spec.features:
        swapped = _nearest_picture(model, swapped, arguments.data)
        warnings.append("this model decodes to features, so the picture is the test image that is nearest to the swap")
    write(out, model.source.as_file(swapped[0], given, out.name, is_map=False) or _png(swapped[0]))
    value = {"file": given.name, "context": donor.name, "out": str(out), "warnings": warnings}
    return Output(value, f"{out}: S of {given.name} with Z of {donor.name}", warnings)


def _nearest_picture(model: "Model", features: "Tensor", data: str | None) -> "Tensor":
    from lacim_core.analysis import evaluation, interventions
    from lacim_core.models import held_out
    from lacim_core.models.plan import Plan

    plan = Plan.of(replace(model.recipe, data=data)) if data else model.plan
    own = held_out.holds_its_files(model, plan)
    test = (held_out.own_dataset(model, plan.data) if own else plan.dataset()).test
    return test[interventions.nearest(model, features, evaluation.in_memory(model, test).x)].loaded().x


def _report(model: "Model", given: "Prepared", arguments: Namespace) -> str:
    twin = catalog.another_seed(model, catalog.locate(arguments.model), catalog.entries()[0])
    other = catalog.load(twin, arguments.device) if twin and arguments.target == "prediction" else None
    atlas = (Path(name) if name else None for name in (arguments.atlas, arguments.atlas_names))
    return model.source.report(model, other, given, arguments.how, arguments.target, *atlas)


def _answer(row: Mapping[str, Any]) -> str:
    if "values" in row:
        return "  ".join(f"{name} {value:.3f}" for name, value in row["values"].items())
    return predictions.UNSURE if row.get("unfamiliar") else f"{row['label']}  {row['probabilities'][row['label']]:.1%}"


def target(name: str, endings: tuple[str, ...], *inputs: str) -> Path:
    path = Path(name)
    if not name.lower().endswith(endings):
        raise InputError(f"--out {name}: the name must end in {' or '.join(endings)}")
    if any(path.resolve() == Path(given).resolve() for given in inputs):
        raise InputError(f"--out {name} is also an input, and would be overwritten")
    return path


def _png(x: "Tensor") -> bytes:
    from lacim_core.analysis.pictures import png_bytes, to_image

    return png_bytes(to_image(x, _PICTURE_SIDE))


def write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(path, content)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from error
