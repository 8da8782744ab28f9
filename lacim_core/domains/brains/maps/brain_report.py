"""One scan's maps as a page of HTML that needs no other file. It gives the scan's code, and no subject or file."""

import base64
import gzip
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor

from lacim_core.analysis import predictions, saliency
from lacim_core.analysis.pictures import png_bytes
from lacim_core.analysis.report import result_rows
from lacim_core.data.source import Prepared
from lacim_core.domains.brains.brains import NOT_FOR_DIAGNOSIS, PreparedScan
from lacim_core.domains.brains.maps import anatomy, planes, regions
from lacim_core.domains.brains.registration import template
from lacim_core.models.model import Model
from lacim_core.system.lazy import LazyModule

if TYPE_CHECKING:
    import nibabel as nib
else:
    nib = LazyModule("nibabel")

LIMITS = (
    "A map shows which voxels the model's answer is sensitive to. It does not show disease.",
    "Maps change when a model is trained again, and some barely depend on the model at all: read the trust checks.",
    "Scans are only affinely aligned, so a region's name can be wrong by several millimetres.",
    "The model's accuracy holds for data like its test set. This software was never tried on ADNI data.",
)
_STYLE = (
    "body{font:16px/1.5 sans-serif;max-width:760px;margin:2em auto;padding:0 1em;color:#1f2430}img{max-width:100%}"
    "td,th{text-align:left;padding:2px 24px 2px 0;border-bottom:1px solid #ddd8ce}table{border-collapse:collapse}"
    ".warning{background:#fff4d6;padding:.6em 1em;border-radius:6px}"
)


@dataclass(frozen=True)
class Finding:
    """One model's map of one scan, with its checks."""

    model: Model
    explanation: saliency.Explanation
    outside: float
    like_randomised: float
    like_another_seed: float | None

    @classmethod
    def of(
        cls, model: Model, x: Tensor, how: str, another_seed: Model | None = None, target: str = "prediction"
    ) -> "Finding":
        label = int(model.logits(x[None]).argmax())
        explanation = saliency.explain(model, x, how, target, label=label)
        values = explanation.values.numpy()

        def like(other: Model) -> float:
            return anatomy.agreement(values, saliency.explain(other, x, how, target, label=label).values.numpy())

        twin = like(another_seed) if another_seed else None
        return cls(model, explanation, anatomy.outside_share(values), like(anatomy.randomised(model)), twin)

    @property
    def values(self) -> np.ndarray:
        return self.explanation.values.numpy()

    def checks(self) -> list[tuple[str, str, str]]:
        """Each check's name, value, and how to read it."""
        twin = "not trained" if self.like_another_seed is None else f"{self.like_another_seed:.2f}"
        return [
            (
                "Random weights",
                f"{self.like_randomised:.2f}",
                "Lower is better: near 1, the map ignores training.",
            ),
            ("Another seed", twin, "Higher is better: near 0, the map is an accident of one training run."),
            ("Outside the brain", f"{self.outside:.0%}", "Lower is better: a high share leans on the skull's outline."),
        ]


def anatomy_of(scan: Prepared) -> np.ndarray:
    """The finest picture of a scan that there is, in 0-1."""
    return scan.registered.values / 255 if isinstance(scan, PreparedScan) else scan.x[0].numpy()


def code_of(scan: Prepared) -> str:
    """Never a file's name, which may say whose it is."""
    return f"scan {scan.registered.code}" if isinstance(scan, PreparedScan) else scan.name


def file_name(scan: Prepared | None, *about: str) -> str:
    """Such as scan-3fa9c1d2_AD_Plain-classifier_gradient, with no ending."""
    parts = ("-".join(re.findall(r"[^\W_]+", part)) for part in (code_of(scan) if scan else "", *about))
    return "_".join(filter(None, parts))[:180]


def report(
    scan: Prepared, findings: Sequence[Finding], how: str, atlas: regions.Atlas | None = None, label: str = ""
) -> str:
    source, explainer = findings[0].model.source, saliency.EXPLAINERS[how]
    parts = [f"<h1>Saliency report: {escape(source.title)}</h1>", _warning(NOT_FOR_DIAGNOSIS)]
    about = [("Scan", code_of(scan)), ("True label", label or "not known"), ("Method", explainer.title)]
    parts.append(_table(about[0], [*about[1:], ("Atlas", (atlas or regions.landmarks()).title)]))
    for finding in findings:
        model, row = finding.model, finding.model.predict_prepared([scan])[0]
        picture = base64.b64encode(
            png_bytes(planes.planes(anatomy_of(scan), finding.values, planes.peak(finding.values)))
        )
        totals = regions.totals(finding.values, atlas or regions.landmarks())[:10]
        parts += [
            f"<h2>{escape(model.plan.title)}</h2>",
            *(_warning(f"{warning[0].upper()}{warning[1:]}.") for warning in row["warnings"]),
            f"<p>Answer: <b>{escape(predictions.in_words(row))}</b></p>",
            ""
            if row.get("unfamiliar")
            else _table(("Class", "Probability"), ((name, f"{p:.0%}") for name, p in row["probabilities"].items())),
            f'<p><img alt="Three planes of the map" src="data:image/png;base64,{picture.decode()}"></p>',
            f"<p>{explainer.title} of {escape(finding.explanation.of)}, through its peak, in MNI millimetres.</p>",
            _table(("Region", "Share", "Density"), ((t.region, f"{t.share:.1%}", f"{t.density:.1f}×") for t in totals)),
            "<h3>Trust checks</h3>",
            _table(("Check", "Value", "Reading"), finding.checks()),
            "<h3>The model's measured result</h3>",
            _table(("Measure", "Value"), result_rows(model.result)),
        ]
    parts += [
        "<h2>Method</h2>",
        f"<p>The models were trained on {escape(source.credit)}. The scan was brought to MNI space on a grid of "
        f"{scan.x.shape[-1]}³ voxels. {explainer.title}: {explainer.reading} Density is a region's mean against the "
        "whole brain's, and the first two checks are correlations with that other model's map, inside the brain.</p>",
        f"<h2>Limits</h2><ul>{''.join(f'<li>{limit}</li>' for limit in LIMITS)}</ul>",
    ]
    head = f'<meta charset="utf-8"><title>Saliency report</title><style>{_STYLE}</style>'
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n' + "\n".join(parts) + "\n</body></html>\n"


def _warning(text: str) -> str:
    return f'<p class="warning">{escape(text)}</p>'


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    return f"<table>{line(headings, 'th')}{''.join(line(row, 'td') for row in rows)}</table>"


def nifti_bytes(values: np.ndarray, scan: Prepared | None = None, compress: bool = True) -> bytes:
    """A map on the scan's own grid and affine, or in MNI space if it came from no file."""
    if isinstance(scan, PreparedScan):
        image = scan.registered.on_own_grid(values)
    else:
        image = nib.Nifti1Image(values.astype(np.float32), template.affine(len(values)))
        image.set_sform(image.affine, "mni")
    image.header["descrip"] = NOT_FOR_DIAGNOSIS.encode()
    return gzip.compress(image.to_bytes(), 1, mtime=0) if compress else image.to_bytes()
