"""One scan's maps as a page of HTML that needs no other file. It gives the scan's code, and no subject or file."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from lacim_core.analysis import predictions, saliency
from lacim_core.analysis.pictures import png_bytes
from lacim_core.analysis.report import result_rows
from lacim_core.data.samples import Prepared
from lacim_core.domains.brains.maps import anatomy, files, planes, regions
from lacim_core.domains.brains.maps.scanner_check import ScannerCheck
from lacim_core.domains.brains.scans import NOT_FOR_DIAGNOSIS
from lacim_core.models import naming
from lacim_core.models.model import Model
from lacim_core.reports import render

_ONE_FINDING = "both models give the same map, so count it as one finding"


@dataclass(frozen=True)
class Finding:
    """One model's map of one scan, with its checks."""

    model: Model
    explanation: saliency.Explanation
    outside: float
    like_randomised: float
    like_another_seed: float | None
    scanner: ScannerCheck

    @classmethod
    def of(
        cls, model: Model, x: Tensor, how: str, another_seed: Model | None = None, target: str = "prediction"
    ) -> "Finding":
        label = int(model.logits(x[None]).argmax())
        explanation = saliency.explain(model, x, how, target, label=label)
        values = explanation.values.numpy()

        shuffled = saliency.explain(anatomy.randomised(model), x, how, target, label=label).values.numpy()
        # The other seed's map is the one that it would show, of its own answer. It numbers its units differently, so
        # only maps of the prediction can be compared.
        twin = None
        if another_seed and target == "prediction" and not model.method.encoder.is_solved:
            twin = anatomy.agreement(values, saliency.explain(another_seed, x, how).values.numpy())
        like_shuffled = anatomy.agreement(abs(values), abs(shuffled))
        return cls(model, explanation, anatomy.outside_share(values), like_shuffled, twin, ScannerCheck.of(model, x))

    @property
    def values(self) -> np.ndarray:
        return self.explanation.values.numpy()

    def checks(self) -> list[tuple[str, str, str]]:
        """Each check's name, value, and how to read it."""
        twin = "not trained" if self.like_another_seed is None else f"{self.like_another_seed:.2f}"
        seeded = "Higher is better: near 0, the map is an accident of one training run."
        if self.model.method.encoder.is_solved:
            twin, seeded = "not a test here", "This model's weights are solved, so no seed can change its map."
        return [
            ("Random weights", f"{self.like_randomised:.2f}", "Lower is better: near 1, the map ignores training."),
            ("Another seed", twin, seeded),
            ("Outside the brain", f"{self.outside:.0%}", "Lower is better: a high share leans on the skull's outline."),
            *self.scanner.rows(len(self.model.spec.classes)),
        ]


def report(
    scan: Prepared, findings: Sequence[Finding], how: str, atlas: regions.Atlas | None = None, label: str = ""
) -> str:
    atlas, same = atlas or regions.shipped(), anatomy.are_one([finding.values for finding in findings])

    def section(finding: Finding) -> dict[str, Any]:
        answer, peak = finding.model.predict_prepared([scan])[0], planes.peak(finding.values)
        picture = png_bytes(planes.planes(files.anatomy_of(scan), finding.values, peak))
        return {
            "title": naming.title(finding.model.plan),
            "warnings": [*answer["warnings"], *([_ONE_FINDING] if same else [])],
            "answer": predictions.describe(answer),
            "probabilities": {} if answer.get("unfamiliar") else answer["probabilities"],
            "picture": base64.b64encode(picture).decode(),
            "of": finding.explanation.of,
            "peak": peak and atlas.name_at(peak),
            "totals": regions.totals(finding.values, atlas)[:10],
            "checks": finding.checks(),
            "result": result_rows(finding.model.result),
        }

    source = findings[0].model.source
    return render(
        "brain_report.html",
        title=f"Saliency report: {files.code_of(scan)}, {source.title}",
        notice=NOT_FOR_DIAGNOSIS,
        scan=files.code_of(scan),
        label=label,
        explainer=saliency.EXPLAINERS[how],
        atlas=atlas.title,
        sections=list(map(section, findings)),
        credit=source.credit,
        side=scan.x.shape[-1],
    )
