"""The commands that take the user's files to a model: predict, explain, swap and report."""

import os
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import lacim_core
from lacim_core.analysis import predictions
from lacim_core.cli.output import Output, table
from lacim_core.cli.writing import target, write, write_table
from lacim_core.errors import InputError
from lacim_core.models import catalog
from lacim_core.readers.folders import picture_files
from lacim_core.system import progress

if TYPE_CHECKING:
    from torch import Tensor

    from lacim_core.data.samples import Prepared
    from lacim_core.models.model import Model

_PICTURE_SIDE = 280


def predict(arguments: Namespace) -> Output:
    out = arguments.out and target(arguments.out, (".csv", ".xlsx"), *arguments.files)
    model = lacim_core.load(arguments.model, arguments.device)
    if arguments.paint is not None:
        model.swap_index(arguments.paint)  # A wrong name is the option's fault, not every file's.
    rows: list[Mapping[str, Any]] = []
    files = []
    absent: dict[Path, str] = {}
    for name in arguments.files:
        if not (model.spec.is_image and os.path.isdir(name)):  # noqa: PTH112 - A scan may itself be a folder.
            files.append(name)
        elif found := picture_files(Path(name), absent):
            files += map(str, found)
        else:
            raise InputError(f"{name} holds no pictures{' that are downloaded' if absent else ''}")
    rows += [{"file": str(path), "error": f"{path}: {why}"} for path, why in absent.items()]
    for file in progress.counted("Answering", files, len(files)):
        try:
            given = model.prepare(file, arguments.paint)
        except InputError as error:
            rows.append({"file": file, "error": str(error)})
        else:
            rows += model.predict_prepared([given], arguments.search)
    if out:
        write_table(out, predictions.as_rows({arguments.model: rows}))
    lines = [(row["file"], _answer(row), "; ".join(row["warnings"])) for row in rows if "error" not in row]
    errors = [row["error"] for row in rows if "error" in row]
    return Output(rows, table(lines), errors, 2 if errors else 0)


def explain(arguments: Namespace) -> Output:
    model = lacim_core.load(arguments.model, arguments.device)
    source = model.source
    reports = (".html",) if source.can("anatomy") else ()
    out = target(arguments.out, (*source.file_endings, *reports), arguments.file)
    if arguments.atlas and out.suffix.lower() != ".html":
        raise InputError("--atlas is for the report of a brain scan: end --out in .html")

    from lacim_core.analysis import pictures, saliency
    from lacim_core.reports import figures

    given, label = model.prepare(arguments.file, arguments.paint), figures.class_index(model, arguments.label)
    if label is not None and (arguments.target != "prediction" or out.suffix.lower() == ".html"):
        raise InputError("--class is for a map of the prediction")
    usual = model.spec.features and arguments.target == "prediction"
    arguments.how = arguments.how or (saliency.usual_method(model) if usual else "gradient")
    explanation = saliency.explain(model, given.x, arguments.how, arguments.target, arguments.search, label)
    if out.suffix.lower() == ".html":
        write(out, _report(model, given, arguments).encode())
    else:
        own = source.as_file(explanation.values, given, out.name, is_map=True)
        item = arguments.file if arguments.paint is None else given.x
        write(out, own or pictures.png_bytes(figures.map_image(model, item, given, explanation)))
    row = model.predict_prepared([given], arguments.search)[0]
    value = {**row, "with": arguments.how, "explains": explanation.of, "scale": pictures.scale_of(explanation)}
    return Output(value | {"out": str(out)}, f"{out}: {arguments.how} of {explanation.of}", row["warnings"])


def swap(arguments: Namespace) -> Output:
    model = lacim_core.load(arguments.model, arguments.device)
    out = target(arguments.out, model.source.file_endings, arguments.file, arguments.context)
    if len(model.spec.shape) == 1:
        raise InputError(f"swap draws an image, and {arguments.model} is a model of {model.recipe.dataset}")
    given = model.prepare(arguments.file, arguments.paint)
    donor = model.prepare(arguments.context, arguments.paint_context)
    warnings = [f"{item.name}: {warning}" for item in (given, donor) for warning in item.warnings]
    value = {"file": given.name, "context": donor.name, "out": str(out), "warnings": warnings}
    if model.spec.features and model.source.can("scenes"):
        return _scene_swap(model, arguments, given, donor, value)
    if model.spec.features:
        raise InputError(f"{arguments.model} decodes to a backbone's features, and its inputs have no scene to swap")
    swapped = model.swap(given.x[None], donor.x[None], arguments.keep_detail)
    write(out, model.source.as_file(swapped[0], given, out.name, is_map=False) or _png(swapped[0]))
    return Output(value, f"{out}: S of {given.name} with Z of {donor.name}", warnings)


def _scene_swap(
    model: "Model", arguments: Namespace, given: "Prepared", donor: "Prepared", value: dict[str, Any]
) -> Output:
    """The real swap, and the model's answer as Z moves, which is all there is if the context cannot be cut out."""
    import torch

    from lacim_core.analysis import interventions, pictures
    from lacim_core.reports import figures

    scene = arguments.context if arguments.paint_context is None else donor.x
    found = figures.scene_swap(model, arguments.file if arguments.paint is None else given.x, scene).data
    write(Path(value["out"]), pictures.png_bytes(found["picture"]))
    value |= {name: found[name] for name in ("before", "after")} | {"warnings": value["warnings"] + found["warnings"]}
    lines = [("As it is", _answer(found["before"])), ("On the other background", _answer(found["after"]))]
    if model.has_latents:
        own, other = model.encode(torch.stack([given.x, donor.x]))[1]
        (path,) = interventions.as_z_moves([model], model, given.x, own.lerp(other, torch.linspace(0, 1, 5)[:, None]))
        assert path is not None
        value["as_z_moves"] = [dict(zip(model.spec.classes, row, strict=True)) for row in path.tolist()]
        lines.append(("With the other's Z", f"{model.spec.classes[int(path[-1].argmax())]}  {path[-1].max():.1%}"))
    said = f"{value['out']}: the subject of {given.name} on the background of {donor.name}"
    return Output(value, f"{said}\n{table(lines)}", value["warnings"])


def report(arguments: Namespace) -> Output:
    out = target(arguments.out, (".html",))
    models = [lacim_core.load(name, arguments.device) for name in arguments.models]

    from lacim_core.reports import comparison
    from lacim_core.workspace import uploads

    data = Path(arguments.data) if arguments.data else None
    held = uploads.holding(data or models[1].plan.data)
    found = comparison.of(models, data, held.own_title if held else "", held.masks if held else None)
    write(out, found.html.encode())
    return Output(found.facts | {"out": str(out)}, f"{found.facts['conclusion']}\nThe report is {out}")


def _report(model: "Model", given: "Prepared", arguments: Namespace) -> str:
    from lacim_core.reports import scans

    twin = catalog.another_seed(model, catalog.locate(arguments.model), catalog.entries()[0])
    other = lacim_core.load(twin, arguments.device) if twin and arguments.target == "prediction" else None
    atlas = (Path(name) if name else None for name in (arguments.atlas, arguments.atlas_names))
    return scans.of(model).report(model, other, given, arguments.how, arguments.target, *atlas)


def _answer(row: Mapping[str, Any]) -> str:
    if "values" in row:
        return "  ".join(f"{name} {value:.3f}" for name, value in row["values"].items())
    return predictions.UNSURE if row.get("unfamiliar") else f"{row['label']}  {row['probabilities'][row['label']]:.1%}"


def _png(x: "Tensor") -> bytes:
    from lacim_core.analysis.pictures import png_bytes, to_image

    return png_bytes(to_image(x, _PICTURE_SIDE))
