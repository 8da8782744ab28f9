"""Saliency on the anatomy: the viewer, trust checks, totals by region, and exports."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import streamlit as st
from torch import Tensor

from lacim_core.analysis import saliency
from lacim_core.data.samples import Samples
from lacim_core.data.source import Prepared
from lacim_core.domains.brains import anatomy, brain_report, regions, template
from lacim_core.domains.brains.brain_report import Finding
from lacim_core.domains.brains.brains import Brains
from lacim_core.errors import InputError
from lacim_core.models import catalog
from lacim_core.models.model import Model
from ui.components import viewer
from ui.panels import answers, maps
from ui.shell import data
from ui.shell.data import BY_CONTENT, Side
from ui.widgets import controls, text

_REGIONS_SHOWN = 8


def one_scan(sides: Sequence[Side], scan: Prepared, label: int | None = None) -> None:
    with st.container(horizontal=True, gap="medium"):
        how = maps.method_choice(sides)
        targets = {"prediction": "The prediction", "s": "The S unit most tied to the label"}
        target = controls.choice("Explain", "target", targets)
    findings = [_finding(side.model, scan.x, how, _another_seed(side), target) for side in sides]
    verdicts = [answers.said(side.model, scan.x, label) for side in sides]
    picture = brain_report.anatomy_of(scan)
    rows = zip(sides, verdicts, findings, strict=True)
    viewer.show(
        [viewer.Layer(f"{side.title}. Answer: {said}", picture, finding.values) for side, said, finding in rows]
    )
    st.caption(f"{saliency.EXPLAINERS[how].reading} Each map has its own scale. A map shows sensitivity, not disease.")
    text.section(
        "Can these maps be trusted?",
        "The first two are correlations with the map of such a model: low is good for one, and high for the other.",
    )
    for column, side, finding in zip(st.columns(len(sides), border=True), sides, findings, strict=True):
        column.markdown(f"**{side.title}**")
        for cell, (name, value, reading) in zip(column.columns(3), finding.checks(), strict=True):
            cell.metric(name, "–" if value == "not trained" else value, help=reading)
        if finding.like_another_seed is None:
            column.caption("Train the same recipe with another seed to fill in the second check.")
    atlas = _regions(sides, [finding.values for finding in findings])
    with st.container(horizontal=True):
        for side, finding in zip(sides, findings, strict=True):
            _download_map(side, finding.values, scan)
        report = partial(brain_report.report, scan, findings, how, atlas)
        st.download_button(
            "Report", report, "saliency-report.html", "text/html", icon=":material/description:", on_click="ignore"
        )


def group_means(sides: Sequence[Side], gallery: Samples) -> None:
    classes = sides[0].model.spec.classes
    present = [classes[label] for label in gallery.y.unique()]
    label = classes.index(controls.choice("Group", "group", {name: text.plain(name) for name in present}, present[-1]))
    found = [_group_map(side.model, gallery, label) for side in sides]
    viewer.show(
        [
            viewer.Layer(side.title, template.tissue("t1"), values)
            for side, (values, _) in zip(sides, found, strict=True)
        ]
    )
    st.caption(f"The mean gradient map of {found[0][1]} test scans, over the MNI template.")
    _regions(sides, [values for values, _ in found])
    with st.container(horizontal=True):
        for side, (values, _) in zip(sides, found, strict=True):
            _download_map(side, values, None)


def _download_map(side: Side, values: np.ndarray, scan: Prepared | None) -> None:
    content = partial(brain_report.nifti_bytes, values, scan)
    name = f"saliency-{side.letter}.nii.gz"
    st.download_button(f"Map of {side.letter} as NIfTI", content, name, icon=":material/download:", on_click="ignore")


def _regions(sides: Sequence[Side], cubes: list[np.ndarray]) -> regions.Atlas:
    text.section("By region", "Density is a region's mean against the whole brain's. The densest come first.")
    atlas = _atlas()
    for column, side, values in zip(st.columns(len(sides)), sides, cubes, strict=True):
        totals = regions.totals(values, atlas)
        rows = [{"Region": row.region, "Share": row.share, "Density": row.density} for row in totals]
        number = st.column_config.NumberColumn
        formats = {"Share": number(format="percent"), "Density": number(format="%.1f×")}
        column.markdown(f"**{side.title}**")
        column.dataframe(rows, column_config=formats, height=38 + 35 * _REGIONS_SHOWN, key=f"regions {side.letter}")
        if isinstance(source := side.model.source, Brains) and (region := source.true_region()) is not None:
            column.caption(
                f"In the phantom's true region it is {anatomy.density(values, region):.1f} times as dense as elsewhere "
                "in the brain."
            )
    return atlas


def _atlas() -> regions.Atlas:
    with st.expander("Use your own atlas"):
        st.caption("Without one, regions are spheres round named MNI landmarks, and the template's ventricles.")
        left, right = st.columns(2)
        volume = left.file_uploader("A volume of region numbers in MNI space", max_upload_size=200)
        names = right.file_uploader("Its table of index and name, if any", max_upload_size=5)
        try:
            files = [(Path(file.name).name, file.getvalue()) for file in (volume, names) if file]
            return _read_atlas(files) if volume else regions.landmarks()
        except InputError as error:
            st.error(text.plain(str(error)))
            return regions.landmarks()


@st.cache_resource(max_entries=4, show_spinner="Reading the atlas…")
def _read_atlas(files: list[tuple[str, bytes]]) -> regions.Atlas:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, kind) for kind in ("the atlas", "its table")[: len(files)]]
        for path, (_, content) in zip(paths, files, strict=True):
            path.write_bytes(content)
        try:
            return regions.read_atlas(*paths)
        except InputError as error:
            names = {str(path): name for path, (name, _) in zip(paths, files, strict=True)}
            raise InputError(
                next((str(error).replace(p, n) for p, n in names.items() if p in str(error)), str(error))
            ) from None


def _another_seed(side: Side) -> Model | None:
    folder = catalog.another_seed(side.model, data.folder_of(side.name), data.entries()[0])
    return data.opened(folder) if folder else None


@st.cache_resource(max_entries=64, show_spinner="Explaining…", hash_funcs=BY_CONTENT)
def _finding(model: Model, x: Tensor, how: str, another_seed: Model | None, target: str) -> Finding:
    # Another seed numbers its units differently, so only the predictions can be compared.
    return Finding.of(model, x, how, another_seed if target == "prediction" else None, target)


@st.cache_resource(max_entries=24, show_spinner="Averaging…", hash_funcs=BY_CONTENT)
def _group_map(model: Model, _gallery: Samples, label: int) -> tuple[np.ndarray, int]:
    return anatomy.group_map(model, _gallery, label)
