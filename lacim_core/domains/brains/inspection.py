"""What a download of scans holds, how each scan fits the template, and how it would be split."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lacim_core.domains.brains import binning, columns
from lacim_core.domains.brains.mri import Mri, scan_of
from lacim_core.errors import InputError
from lacim_core.system import wording


def audit(source: Mri, data: Path) -> dict[str, Any]:
    """The JSON of `lacim inspect`. It names files, so it is for the user's eyes and is never saved."""
    study = source.study(data)
    cohort, about = study.cohort, [{"split": "left out"} for _ in study.fits]
    try:
        dataset, problem = source.build(0, data), None
    except InputError as error:
        dataset, problem = None, str(error)
    for split in ("train", "validation", "test") if dataset else ():
        rows = getattr(dataset, split)
        assert dataset is not None
        for index, y, place in zip(scan_of(rows.x).tolist(), rows.y.tolist(), rows.environment.tolist(), strict=True):
            environment = dataset.spec.environments[place] if place >= 0 else "test"
            about[index] = {"split": split, "label": dataset.spec.classes[y], "environment": environment}
    cells = Counter((row["environment"], row["label"]) for row in about if "label" in row)
    known = {name: binning.as_numbers(cohort.values(name)) for name in columns.ATTRIBUTES if cohort.has(name)}
    return {
        "path": str(data),
        "layout": cohort.layout,
        "subjects": len({scan.subject for scan in cohort.scans}),
        "tables": [{"file": sheet.path.name, "rows": len(sheet.table.rows)} for sheet in cohort.sheets],
        "columns": cohort.roles,
        "missing": {name: int(np.isnan(values).sum()) for name, values in known.items()},
        "classes": dict(Counter(row["label"] for row in about if "label" in row)),
        "splits": dict(sorted(Counter(row["split"] for row in about).items())) if dataset else {},
        "cells": [{"environment": place, "label": label, "count": n} for (place, label), n in sorted(cells.items())],
        "scans": [
            {"file": scan.name, "code": fit.code, "quality": round(fit.quality, 2), "flags": list(fit.flags)}
            | {"notes": list(fit.notes)}
            | row
            | {name: float(values[index]) for name, values in known.items() if not np.isnan(values[index])}
            for index, (scan, fit, row) in enumerate(zip(cohort.scans, study.fits, about, strict=True))
        ],
        "skipped": [{"file": name, "error": why} for name, why in cohort.skipped.items()],
        "notes": list(dataset.notes) if dataset else [],
    } | ({"problem": problem} if problem else {})


def in_words(found: Mapping[str, Any]) -> list[str]:
    remarks = ((scan, scan["flags"] + scan["notes"]) for scan in found["scans"])
    return [
        f"{len(found['scans']):,} scans of {found['subjects']:,} subjects, read as {found['layout']}",
        wording.counts("Columns", found["columns"]),
        wording.counts("Scans that lack a value", {name: count for name, count in found["missing"].items() if count}),
        wording.listed(
            "To check", (f"{scan['file']} ({scan['code']}): {'; '.join(said)}" for scan, said in remarks if said)
        ),
    ]
