"""Saliency on the anatomy: the viewer, trust checks, totals by region, and exports."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from torch import Tensor

from lacim_core.analysis import saliency
from lacim_core.data.samples import Prepared, Samples
from lacim_core.domains.brains.brains import Brains
from lacim_core.domains.brains.maps import anatomy, brain_report, files, groups, planes, regions
from lacim_core.domains.brains.maps.backdrop import Backdrop, of_template
from lacim_core.domains.brains.maps.brain_report import Finding
from lacim_core.domains.brains.scans import PreparedScan
from lacim_core.models import catalog
from lacim_core.models.model import Model
from ui.components import viewer
from ui.panels.brains import atlases
from ui.panels.explore import answers, maps
from ui.shell import data, state
from ui.shell.data import BY_CONTENT, Side
from ui.widgets import controls, text

_REGIONS_SHOWN = 8


def one_scan(
    sides: Sequence[Side],
    scan: Prepared,
    answer: DeltaGenerator,
    label: int | None = None,
    backdrop: Backdrop | None = None,
) -> str:
    """Returns the method that was chosen."""
    place = st.container()
    with text.fold("Settings"), st.container(horizontal=True, gap="medium"):
        how = maps.method_choice(sides)
        targets = {"prediction": "The prediction", "s": "The S unit most tied to the label"}
        target = controls.choice("Explain", "target", targets)
    findings = [_finding(side.model, scan.x, how, _another_seed(side), target) for side in sides]
    cubes, atlas = [finding.values for finding in findings], atlases.current()
    said = [answers.said(side.model, scan, label) for side in sides]
    verdicts = [f"{text.plain(side.short)} says **{text.plain(own)}**" for side, own in zip(sides, said, strict=True)]
    if len(set(said)) == 1:
        verdicts = [f"Both models say **{text.plain(said[0])}**"]
    answer.markdown(f"{text.listed(verdicts)}. {_strongest(sides, cubes)}")
    name = "" if label is None else sides[0].model.spec.classes[label]
    with place:
        titles = [f"{side.title}. Answer: {own}" for side, own in zip(sides, said, strict=True)]
        viewer.show(backdrop or backdrop_of(scan), _layers(sides, cubes, titles), atlas)
        st.caption(f"{saliency.EXPLAINERS[how].reading} A map shows what the answer rests on, not disease.")
        with st.container(horizontal=True):
            for side, cube in zip(sides, cubes, strict=True):
                _download_map(side, cube, scan, name, how, "" if target == "prediction" else "unit of S")
            report = partial(brain_report.report, scan, findings, how, atlas, name)
            file = f"{files.file_name(scan, name, *(side.title for side in sides), how)}.html"
            controls.download("Report", report, file, icon=":material/description:")
        _regions(sides, cubes, is_phantom=not isinstance(scan, PreparedScan))
        with text.fold("Can these maps be trusted?"):
            _checks(sides, findings)
    return how


def _layers(sides: Sequence[Side], cubes: Sequence[np.ndarray], titles: Sequence[str]) -> list[viewer.Layer]:
    if anatomy.are_one(cubes):
        return [viewer.Layer("The one map of both models", cubes[-1])]
    return [viewer.Layer(title, cube, side.letter) for side, cube, title in zip(sides, cubes, titles, strict=True)]


def _strongest(sides: Sequence[Side], cubes: Sequence[np.ndarray]) -> str:
    def where(cube: np.ndarray) -> str:
        peak = planes.peak(cube)
        if peak is None:
            return "empty"
        name = atlases.current().name_at(peak)
        return f"strongest {'' if ' mm from ' in name else 'in the '}**{text.plain(name)}**"

    if anatomy.are_one(cubes):
        return f"Both give the same map, so it is one finding and is shown once. It is {where(cubes[-1])}."
    if len(set(map(where, cubes))) == 1:
        return f"Both maps are {where(cubes[0])}."
    each = [f"{text.plain(side.short)}'s map is {where(cube)}" for side, cube in zip(sides, cubes, strict=True)]
    return f"{text.listed(each)}."


def _checks(sides: Sequence[Side], findings: Sequence[Finding]) -> None:
    st.caption(
        "A map should not correlate with that of an untrained network, should correlate with that of another seed, and "
        "should stay inside the brain. Where the scanner alone tells the classes, the answer should not move with it."
    )
    for column, side, finding in zip(st.columns(len(sides), border=True), sides, findings, strict=True):
        column.markdown(f"**{text.plain(side.title)}**")
        row = column.container(horizontal=True)
        for name, value, reading in finding.checks():
            row.metric(name, "–" if value.startswith("not ") else value, help=reading, width=150)
        if side.model.method.encoder.is_solved:
            column.caption("Its weights are solved and not drawn at random, so another seed is no test of its map.")
        elif finding.like_another_seed is None:
            column.caption("Train the same recipe with another seed to fill in the second check.")
        if finding.scanner.moves is None:
            column.caption("This model knows of only one scanner.")
        elif side.model.result.get("scanners", {}).get("discounted"):
            column.caption("It takes each training scanner's share off its answer. A new scanner has no such offset.")


def backdrop_of(scan: Prepared) -> Backdrop:
    return state.kept("backdrop", (scan.name, scan.x.numpy().tobytes()), lambda: Backdrop.of(scan))


def group_means(sides: Sequence[Side], test: Samples, answer: DeltaGenerator) -> None:
    classes, people = sides[0].model.spec.classes, groups.one_for_each_subject(test)
    present = {str(label): text.plain(classes[label]) for label in people.y.unique().tolist()}
    with st.container(horizontal=True, gap="large"):
        by_name = {classes[int(label)]: title for label, title in present.items()}
        label = classes.index(controls.choice("Class", "group", by_name, list(by_name)[-1]))
        others = {"": "Nothing"} | {key: title for key, title in present.items() if int(key) != label}
        other = controls.choice("Less the class", "against", others)
    how = saliency.usual_method(*(side.model for side in sides))
    kind = how if how == "gradient" else saliency.EXPLAINERS[how].title
    if other:
        found = [_difference(side.model, people, label, int(other), len(people), how) for side in sides]
        cubes, about = _differences(sides, found, classes[label], classes[int(other)])
        st.caption(
            f"Welch's t between the {kind} maps of {(people.y == label).sum()} and {(people.y == int(other)).sum()} "
            f"subjects, over the MNI template. A voxel is significant if it beats the whole brain's largest t in "
            f"{1 - groups.LEVEL:.0%} of {groups.PERMUTATIONS:,} shuffles of the groups, and of as many resamplings."
        )
    else:
        own = [_subject_maps(side.model, people, label, len(people), how) for side in sides]
        cubes, about = [each.mean(0).numpy() for each in own], f"mean of {classes[label]}"
        viewer.show(of_template(), _layers(sides, cubes, [side.title for side in sides]), atlases.current())
        st.caption(f"The mean {kind} map of {len(own[0])} test subjects, each once, over the MNI template.")
    answer.markdown(f"Over the test scans: {text.plain(about)}. {_strongest(sides, cubes)}")
    with st.container(horizontal=True):
        for side, cube in zip(sides, cubes, strict=True):
            _download_map(side, cube, None, about, how)
    if any(cube.any() for cube in cubes):
        _regions(sides, cubes, is_phantom=True)


def _differences(
    sides: Sequence[Side], found: list[groups.Difference], first: str, second: str
) -> tuple[list[np.ndarray], str]:
    """Returns the maps that are shown, and what they are."""
    if empty := [side.letter for side, each in zip(sides, found, strict=True) if not each.passing.any()]:
        st.info(f"No significant difference was found for {' or '.join(empty)}.")
    whole = controls.toggle("Show the unthresholded map", "unthresholded", help="Every voxel's t, significant or not.")
    layers = []
    for side, each in zip(sides, found, strict=True):
        higher, lower = int((each.passing > 0).sum()), int((each.passing < 0).sum())
        counts = (
            f"{higher:,} voxels are higher in {first}, and {lower:,} in {second}" if higher or lower else "no voxel"
        )
        title = f"{side.title}{', unthresholded' if whole else ''}. At |t| > {each.threshold:.1f}: {counts}"
        layers.append(viewer.Layer(title, each.t if whole else each.passing, side.letter, signed=True))
    distinct = layers[-1:] if anatomy.are_one([layer.values for layer in layers]) else layers
    viewer.show(of_template(), distinct, atlases.current(), (f"higher in {second}", f"higher in {first}"), whole)
    return [layer.values for layer in layers], f"{first} less {second}{' unthresholded' if whole else ''}"


def _download_map(side: Side, values: np.ndarray, scan: Prepared | None, label: str, *method: str) -> None:
    content = partial(files.nifti_bytes, values, scan)
    name = f"{files.file_name(scan, label, side.title, *method)}.nii.gz"
    controls.download(f"Map of {side.letter} as NIfTI", content, name)


def _regions(sides: Sequence[Side], cubes: list[np.ndarray], is_phantom: bool) -> None:
    """`is_phantom` is false for a scan from a file, which has no true region whatever the model."""
    text.section("By region", "Density is a region's mean against the whole brain's. Tick a row to go to its region.")
    atlas, number = atlases.current(), st.column_config.NumberColumn
    formats = {"Share": number(format="percent"), "Density": number(format="%.1f×")}

    def jump(key: str, names: list[str]) -> None:
        if rows := st.session_state[key]["selection"]["rows"]:
            viewer.jump_to(atlas.middle_of(names[rows[0]]))

    same = anatomy.are_one(cubes)
    for column, side, values in zip(st.columns(1 if same else len(sides)), sides, cubes, strict=False):
        if not values.any():
            column.caption(f"{side.letter}'s map is empty.")
            continue
        totals = regions.totals(values, atlas)
        rows = [{"Region": row.region, "Share": row.share, "Density": row.density} for row in totals]
        names = [row.region for row in totals]
        column.markdown(f"**{'Both models' if same else text.plain(side.title)}**")
        key = f"regions {side.letter} {hash(tuple(names))}"
        column.dataframe(
            rows,
            column_config=formats,
            height=38 + 35 * _REGIONS_SHOWN,
            key=key,
            on_select=partial(jump, key, names),
            selection_mode="single-row",
        )
        source = side.model.source
        if is_phantom and isinstance(source, Brains) and (region := source.true_region()) is not None:
            column.caption(
                f"In the phantom's true region it is {anatomy.density(values, region):.1f} times as dense as elsewhere "
                "in the brain."
            )
    atlases.chooser()


def _another_seed(side: Side) -> Model | None:
    folder = catalog.another_seed(side.model, data.folder_of(side.name), data.entries()[0])
    return data.opened(folder) if folder else None


@st.cache_resource(max_entries=64, show_spinner="Explaining…", hash_funcs=BY_CONTENT)
def _finding(model: Model, x: Tensor, how: str, another_seed: Model | None, target: str) -> Finding:
    return Finding.of(model, x, how, another_seed, target)


@st.cache_resource(max_entries=8, show_spinner="Drawing each subject's map…", hash_funcs=BY_CONTENT)
def _subject_maps(model: Model, _people: Samples, label: int, count: int, how: str) -> Tensor:
    return groups.subject_maps(model, _people[_people.y == label], how)


@st.cache_resource(max_entries=8, show_spinner="Testing the difference…", hash_funcs=BY_CONTENT)
def _difference(model: Model, _people: Samples, first: int, second: int, count: int, how: str) -> groups.Difference:
    return groups.difference(*(_subject_maps(model, _people, label, count, how) for label in (first, second)))
