"""Upload one scan, then predict and explain."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime.uploaded_file_manager import UploadedFile

from lacim_core.data import SOURCES
from lacim_core.domains.brains.brains import Brains
from lacim_core.domains.brains.maps import planes
from lacim_core.domains.brains.maps.backdrop import Backdrop
from lacim_core.domains.brains.registration import registration
from lacim_core.errors import InputError
from lacim_core.models import familiarity
from lacim_core.readers import archives, dicom
from lacim_core.readers.volumes import CHECK_SIDES, Found, read_scan, scans_in
from ui.panels.brains import brain
from ui.shell import data, pages, state, trouble
from ui.widgets import controls, pictures, text

MOST_MB, MOST_FILES = 500, 1500
ON_REAL_HEADS = ("ixi-erm", "ixi-lacim-ds-learned")
IF_UNSURE = "Check the registration below. If it is good, train on a cohort from this scanner, under **Data**."


@dataclass(frozen=True)
class Opened:
    name: str
    fit: registration.Registered
    backdrop: Backdrop
    doubts: list[str]  # that wait for the user's word


@contextmanager
def on_disk(files: list[UploadedFile]) -> Iterator[dict[str, Found]]:
    """Each scan among the files, by a name for the user. They exist on disk only while they are read."""
    if len(files) > MOST_FILES or sum(file.size for file in files) > MOST_MB * 10**6:
        raise InputError(f"a scan may have at most {MOST_FILES:,} files and {MOST_MB} MB")
    with tempfile.TemporaryDirectory() as name:
        try:
            yield unpacked(files, Path(name))
        except InputError as error:
            raise InputError(re.sub(rf"{re.escape(name)}[\\/](\d+|DICOM)[\\/]", "", str(error))) from None


def unpacked(files: list[UploadedFile], folder: Path) -> dict[str, Found]:
    """Two people's files may have the same names, so the second of a name goes in a second folder."""
    seen: Counter[str] = Counter()
    paths = []
    for file in files:
        seen[name := Path(file.name).name] += 1
        if dicom.starts_as_dicom(file.getvalue()[:512]):
            path = archives.inside(folder, f"DICOM/{seen[name]} {name}")
        else:
            path = archives.inside(folder, f"{seen[name]}/{name}")
        is_zip = name.lower().endswith(".zip")
        (path if is_zip else path.parent).mkdir(parents=True, exist_ok=True)
        if is_zip:
            file.seek(0)
            archives.unpack(file, file.name, path, MOST_MB * 10**6)
        else:
            path.write_bytes(file.getvalue())
        paths.append(path)
    scans: dict[str, Found] = {}
    for scan in scans_in(folder) or [Found(paths[0], "", None, "")]:  # Reading it will say what is wrong with it.
        parts = scan.path.relative_to(folder).parts[1:]
        name = "/".join([*parts[:-1], f"DICOM series {scan.description}" if scan.description else parts[-1]])
        scans[f"{name} ({len(scans) + 1})" if name in scans else name] = scan
    return scans


def choose(files: list[UploadedFile]) -> None:
    """Register the scan that the user means, and keep it for the pages that follow."""
    ids = [file.file_id for file in files]

    def listed() -> dict[str, bool | None]:
        st.session_state.pop("scan", None)
        with on_disk(files) as found:
            return {name: scan.is_t1 for name, scan in found.items()}

    kinds = state.kept("scans found", ids, listed)
    name: str | None = next(iter(kinds))
    if len(kinds) > 1:
        label = f"These files hold {len(kinds)} scans. Which is to be shown?"
        name = st.selectbox(label, list(kinds), None, key=f"which {hash(tuple(ids))}")
    if "scan" in st.session_state and st.session_state["scan"].name != name:
        del st.session_state["scan"]
    if name and "scan" not in st.session_state:
        with st.spinner("Registering, for about five seconds…"), on_disk(files) as found:
            scan = read_scan(found[name].path)
            fit = registration.register(scan.image, scan.notes, name)
        doubts = [note for note in fit.notes if note.endswith(CHECK_SIDES)]
        doubts += [] if kinds[name] else ["neither its name nor its header says that it is a T1"]
        st.session_state["scan"] = Opened(name, fit, Backdrop.of_image(scan.image, fit.to_mni), doubts)


def show(opened: Opened, sides: tuple[data.Side, ...], answer: DeltaGenerator) -> None:
    fit, source = opened.fit, sides[0].model.source
    assert isinstance(source, Brains)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**Scan {fit.code}**", width="content")
        with st.container(key="private name", width="content"):  # It may say whose it is.
            st.markdown(f"On screen: **{text.plain(opened.name)}**")
        st.button("Close this scan", type="tertiary", icon=":material/close:", on_click=forget)
    found, said = st.container(), answer.container()
    with text.fold(f"Check the registration: quality {fit.quality:.2f}", bool(fit.flags or opened.doubts)):
        caption = "The template's outline and ventricles should lie on the scan's own."
        pictures.strip([planes.with_outline(fit.values / 255)], [caption], 720)
    with found:
        if opened.doubts:
            st.warning(text.sentence("; ".join(opened.doubts)))
            st.button("It is a T1, with left on the left: go on", type="primary", on_click=opened.doubts.clear)
            return
        scan = source.on_grid(fit, f"scan {fit.code}")
        given = dict.fromkeys(own for side in sides for own in side.model.predict_prepared([scan])[0]["warnings"])
        if source.caveats:
            answer.caption(f"**{' '.join(map(text.sentence, source.caveats))}**")
        warnings = [own for own in given if own not in source.caveats]
        if warnings:
            advice = f" {IF_UNSURE}" if familiarity.WARNING in warnings else ""
            st.warning(" ".join(map(text.sentence, warnings)) + advice)
        brain.one_scan(sides, scan, said, backdrop=opened.backdrop)


def forget() -> None:
    del st.session_state["scan"]
    st.session_state["scans taken"] = st.session_state.get("scans taken", 0) + 1


def models(credit: DeltaGenerator) -> tuple[data.Side, ...]:
    """Models that have seen only phantoms have nothing to say of a real head, so they are not the first choice."""
    ways = {"sidebar": "The two that are chosen in the sidebar"} if state.get("a") else {}
    ways |= {"age": "Older or younger, trained on real heads"}
    usual = "sidebar" if SOURCES[state.get("dataset")].own_data else "age"
    if len(ways) > 1 and controls.choice("Models", "models", ways, usual) == "sidebar":
        return data.pair()
    pair = data.sides(ON_REAL_HEADS)
    credit.caption(f"The two models tell older from younger, and were trained on {pair[0].model.source.credit}.")
    return pair


answer = text.title("Your scan")
with st.container(key="private files"):  # A file's name, in a message too, stays out of a saved page.
    files = st.file_uploader(
        "A T1 scan: NIfTI or MGZ, a .hdr with its .img, or a DICOM series. Any of them may be in a zip file.",
        accept_multiple_files=True,
        max_upload_size=MOST_MB,
        key=f"scan {st.session_state.get('scans taken', 0)}",
    )
    with trouble.shown():
        if files:
            choose(files)
choice, result, credit = st.container(), st.container(), st.container()
with choice:
    sides = models(credit)
if "scan" in st.session_state:
    with result:
        show(st.session_state["scan"], sides, answer)
else:
    answer.markdown(
        "Give one scan, and see each model's answer and the regions that it rests on. The scan stays on this machine "
        "while this tab is open, and is never saved."
    )
    if st.button("No scan at hand? See synthetic brains", type="tertiary", icon=":material/science:"):
        state.choose_dataset("brain-phantom")
        st.switch_page(pages.path("saliency"))
