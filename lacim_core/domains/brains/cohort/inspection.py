"""What a download of scans holds, how each scan fits the template, and how it would be split."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from lacim_core.data.dataset import Dataset
from lacim_core.data.inspection import findings, placed
from lacim_core.domains.brains.cohort import acquisition, binning, columns
from lacim_core.domains.brains.cohort.cohort import Cell, Cohort
from lacim_core.domains.brains.cohort.columns import Value
from lacim_core.domains.brains.cohort.discovery import ScanFile
from lacim_core.domains.brains.cohort.options import AUTO, MriOptions
from lacim_core.domains.brains.cohort.splitting import EXCLUDED, ScanBuilder
from lacim_core.domains.brains.cohort.study import Study
from lacim_core.domains.brains.cohort.visits import MAX_GAP_DAYS
from lacim_core.errors import InputError
from lacim_core.readers.listing import LEFT_OUT
from lacim_core.readers.manifests import ORIGIN
from lacim_core.system import wording

_MOST_COLUMNS = 150


def inspect(study: Study, options: MriOptions, data: Path) -> dict[str, Any]:
    """The JSON of `lacim inspect`. It names files, so it is for the user's eyes and is never saved."""
    builder, dataset, problem = None, None, ""
    try:
        builder = ScanBuilder(study, options)
        dataset = builder.dataset(0)
    except InputError as error:
        problem = str(error)
    cohort, label = study.cohort, builder.label if builder else "diagnosis"
    about = _splits(builder, dataset, len(study.fits))
    cells = Counter((row["environment"], row["label"]) for row in about if "environment" in row)
    known = {name: binning.as_numbers(_values(cohort, name)) for name in columns.ATTRIBUTES if cohort.has(name)}
    groups: tuple[str, ...] = ()  # what `test_environment` may name
    with suppress(InputError):
        groups = builder.shift_groups().names if builder and not options.adds_scanners else ()
    shift = builder.shift if builder else options.shift
    asked = _asked(options, cohort, label, shift)
    scans = [
        {"file": scan.name, "code": fit.code, "quality": round(fit.quality, 2), "flags": list(fit.flags)}
        | {"notes": list(fit.notes), "values": {name: values[index] for name, values in asked.items()}}
        | _matched(cohort, scan, label if builder else "")
        | row
        | {"scanner": cohort.scanners[index]}
        | {name: float(values[index]) for name, values in known.items() if not np.isnan(values[index])}
        for index, (scan, fit, row) in enumerate(zip(cohort.scans, study.fits, about, strict=True))
    ]
    return {
        "layout": cohort.layout,
        "subjects": len(set(study.subjects)),
        "tables": [
            {"file": s.name, "rows": len(s.content.rows), "encoding": s.content.encoding} for s in cohort.tables
        ],
        "columns": cohort.roles,
        "groups": list(groups),
        "contexts": list(dataset.spec.contexts) if dataset else [],
        "waiting": {name: int(rows.sum()) for name, rows in builder.waiting.items() if rows.any()} if builder else {},
        "origins": _origins(options, cohort, label, shift),
        "missing": {name: int(np.isnan(values).sum()) for name, values in known.items()},
        "classes": dict(Counter(row["label"] for row in about if row["label"] and not row["left_out"])),
        "cells": [{"environment": place, "label": label, "count": n} for (place, label), n in sorted(cells.items())],
        "scans": scans,
    } | findings(
        data,
        builder.inventory if builder else study,
        dataset or problem,
        splits=[row["split"] for row in about if dataset],
        columns=_columns(study, label) if builder else {},
        doubts=_doubts(cohort, label, scans) if builder else (),
    )


def as_manifest(found: Mapping[str, Any]) -> list[list[Any]]:
    """A scan that is left out, but not by the user, keeps a blank split, so that it can come back."""
    names = list(found["scans"][0]["values"])
    rows = (
        [
            scan["file"],
            scan["subject"],
            scan["visit"],
            *scan["values"].values(),
            LEFT_OUT if scan["left_out"] == EXCLUDED else scan["split"].replace(LEFT_OUT, ""),
            scan["code"],
            scan["from"] or scan["row"],
        ]
        for scan in found["scans"]
    )
    return [["path", "subject", "visit", *names, "split", "code", ORIGIN], *rows]


def _values(cohort: Cohort, name: str, at_visit: bool = False) -> list[Value]:
    """A column that cannot be read must not hide the rest. If it is needed, `problem` names it."""
    try:
        return cohort.values(name, at_visit)
    except InputError:
        return [None] * len(cohort.scans)


def _asked(options: MriOptions, cohort: Cohort, label: str, shift: str) -> dict[str, list[Value]]:
    """The columns that the options draw on."""
    names = [label]
    for name in (shift, options.environments, options.context):
        with suppress(InputError):
            names.append(cohort.resolve(name, "column"))
    names += filter(cohort.has, (*columns.ATTRIBUTES, "site"))
    return {name: _values(cohort, name, name == label) for name in dict.fromkeys(names)}


def _splits(builder: ScanBuilder | None, dataset: Dataset | None, count: int) -> list[dict[str, Any]]:
    if builder is None:
        return [{"split": LEFT_OUT, "label": None, "left_out": ""} for _ in range(count)]
    unused = "its subject is held out, or the priors need no more" if dataset else ""
    about = [
        {"split": LEFT_OUT, "label": label or None, "left_out": builder.why_left_out(index) or unused}
        for index, label in enumerate(builder.inventory.column("label"))
    ]
    for row, (split, environment) in zip(about, placed(dataset), strict=True) if dataset else ():
        if split != LEFT_OUT:
            row |= {"split": split, "environment": environment, "left_out": ""}
    return about


def _matched(cohort: Cohort, scan: ScanFile, label: str) -> dict[str, Any]:
    """Its visit's row, and the row that its label came from, which may be another."""
    nearest, cell = cohort.nearest(scan), cohort.cell(scan, label, at_visit=True) if label else Cell()
    assert nearest.table is not None

    def days(found: Cell) -> int | None:
        day = found.table and found.table.days[found.row]
        return (day - own).days if day and (own := cohort.times[scan.name].day) else None

    at_visit = nearest.gap <= MAX_GAP_DAYS
    written = nearest.table.written_visits[nearest.row] if at_visit else ""
    return {
        "subject": cohort.roster.spelt[scan.subject],
        "visit": written or scan.visit,
        "date": scan.day and scan.day.isoformat(),
        "matched_by": scan.matched_by,
        "row": nearest.place if at_visit else "",
        "gap_days": days(nearest),
        "from": cell.place,
        "label_gap_days": days(cell),
    }


def _origins(options: MriOptions, cohort: Cohort, label: str, shift: str) -> dict[str, str]:
    def column(name: str) -> str:
        heading = cohort.roles.get(name) or (name == "diagnosis" and cohort.roles.get("entry_diagnosis"))
        return f"column {heading or name}"

    ways = sorted({scan.matched_by for scan in cohort.scans})
    named = {"label": label, "environment": options.environments or shift, "context": options.context}
    found = {what: column(name) for what, name in named.items() if name not in ("", AUTO)}
    visit = {"visit": f"{column('visit')}, by the scan's date or name"} if "visit" in cohort.roles else {}
    return found | {"subject": " or ".join(ways)} | visit


def _doubts(cohort: Cohort, label: str, scans: list[dict[str, Any]]) -> list[str]:
    sources = Counter(scan["from"] for scan in scans if scan["from"])
    counts = {
        f"Scans that share one row's {label} with another scan of their subject": sum(
            count for count in sources.values() if count > 1
        ),
        f"Scans whose nearest visit has no {label}, and that take it from another within {MAX_GAP_DAYS} days": sum(
            None not in (s["gap_days"], s["label_gap_days"]) and abs(s["label_gap_days"]) > abs(s["gap_days"])
            for s in scans
        ),
    }
    said = [f"{what}: {count:,}." for what, count in counts.items() if count]
    if (pairs := cohort.disputed(label)) and not any(table.is_description for table in cohort.tables):
        used, other = pairs[0]
        said.append(
            f"Scans whose {label} differs between tables: {len(pairs):,}. For one, {used.value} ({used.place}) "
            f"is used, and not {other.value} ({other.place})."
        )
    return said


def _columns(study: Study, label: str) -> dict[str, list[Any]]:
    cohort = study.cohort
    first = [name for name in ("site", "sex", "age") if cohort.has(name)]
    names = [name for name in dict.fromkeys([*first, *cohort.usable()]) if name != label][:_MOST_COLUMNS]
    tabled = {name: _values(cohort, name) for name in names}
    sizes = [
        " × ".join(f"{mm:.2g}" for mm in sorted(np.linalg.norm(f.affine[:3, :3], axis=0))) + " mm" for f in study.fits
    ]
    of_files: dict[str, list[Any]] = {
        **{f"the scanner's {n}": [own.get(n) for own in cohort.scanners] for n in acquisition.HEADINGS if n != "site"},
        "the scans' voxel size": sizes,
        "the scans' grid": [" × ".join(map(str, sorted(fit.shape))) for fit in study.fits],
        "the files' format": [
            (scan.path.suffixes or ["DICOM"])[-1] if scan.path.is_file() else "DICOM" for scan in cohort.scans
        ],
    }
    return {name: tabled[name] for name in names if name in first} | of_files | tabled


def summary(found: Mapping[str, Any]) -> list[str]:
    remarks = ((scan, scan["flags"] + scan["notes"]) for scan in found["scans"])
    return [
        f"{len(found['scans']):,} scans of {found['subjects']:,} subjects, read as {found['layout']}",
        wording.counts("Columns", found["columns"]),
        wording.counts("Scans that lack a value", {name: count for name, count in found["missing"].items() if count}),
        wording.listed(
            "To check", (f"{scan['file']} ({scan['code']}): {'; '.join(said)}" for scan, said in remarks if said)
        ),
    ]
