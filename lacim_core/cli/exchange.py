"""The commands that meet other programs: export one of our models, and audit one of theirs."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import lacim_core
from lacim_core.analysis.metrics import with_interval
from lacim_core.analysis.report import model_card
from lacim_core.auditing import predictions
from lacim_core.auditing.auditor import OPTIONS
from lacim_core.cli.output import Output, table
from lacim_core.cli.parser import settings
from lacim_core.cli.writing import target, write, write_table
from lacim_core.errors import InputError, unknown
from lacim_core.models import export as exporting
from lacim_core.reports.shortcuts import group_rows

_MOST_SHOWN = 8


def export(arguments: Namespace) -> Output:
    out = target(arguments.out, (".onnx", ".csv", ".xlsx", ".zip"), *filter(None, [arguments.data]))
    model = lacim_core.load(arguments.model, arguments.device)
    if model.plan.data and out.resolve() == model.plan.data.resolve():
        raise InputError(f"--out {out} is the model's own manifest, and would be overwritten")
    if out.suffix.lower() == ".onnx":
        if arguments.data:
            raise InputError("--data is for a table of answers: end --out in .csv or .xlsx")
        write(out, exporting.as_onnx(model, model_card(model), arguments.small))
        return Output({"out": str(out), "shape": model.spec.shape}, f"{out}: {model.source.preparation}")
    if arguments.small:
        raise InputError("--small is for a network: end --out in .onnx")
    if out.suffix.lower() == ".zip":
        if arguments.data:
            model = replace(model, plan=model.plan.of(replace(model.recipe, data=arguments.data)))
        from lacim_core.reports import scans

        write(out, scans.of(model).maps_archive([model]))
        return Output({"out": str(out)}, f"{out}: each test scan's map, answer and totals by region")
    rows = exporting.table_of(model, arguments.data)
    write_table(out, rows)
    return Output({"out": str(out), "rows": len(rows) - 1}, f"{out}: answers, S and Z for {len(rows) - 1:,} inputs")


def audit(arguments: Namespace) -> Output:
    out = arguments.out and target(arguments.out, (".html",))
    if bool(arguments.predictions) != (
        Path(arguments.predictions or arguments.model).suffix.lower() in predictions.SUFFIXES
    ):
        raise InputError(
            f"--predictions takes a table ({', '.join(predictions.SUFFIXES)}), and --model an ONNX file or a model"
        )
    flags = ("classes", "size", "mean", "std", "bgr", "crop", "split", "layout")
    given = {name: getattr(arguments, name) for name in flags}
    if strange := [name for name in settings(arguments.set) if name not in OPTIONS]:
        raise unknown("option", strange[0], OPTIONS)
    given |= settings(arguments.set)
    report = lacim_core.audit(arguments.predictions or arguments.model, arguments.data, **given)
    found = report.to_json()
    if out:
        write(out, report.html().encode(errors="replace"))
    groups = [
        (f"{g['label']}, {g['by']} = {g['value']}", with_interval(g), f"of {g['count']:,}") for g in found["groups"]
    ]
    slices = [(s["label"], with_interval(s), f"of {s['count']:,}, such as {s['files'][0]}") for s in found["slices"]]
    changes = [(row["change"], f"{row['survives']:.0%}") for row in found.get("changes", ())]
    sections: dict[str, Sequence[Sequence[str]]] = {
        "The forecast's groups": group_rows([found["forecast"]])[:_MOST_SHOWN] if found["forecast"] else [],
        "Worst groups": groups[:_MOST_SHOWN],
        "Slices that fail": slices,
        "Answers that survive a change": changes,
    }
    lines = [found["conclusion"]]
    lines += [f"{title}\n{table(rows)}" for title, rows in sections.items() if rows]
    hint = f"the report is in {out}" if out else "--out report.html shows the pictures"
    return Output(found, "\n\n".join(lines), [*found["notes"], hint])
