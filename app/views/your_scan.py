"""Upload one scan, then predict and explain."""

import tempfile
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from lacim_core.data import SOURCES
from lacim_core.domains.brains.brains import Brains
from lacim_core.domains.brains.maps import planes
from lacim_core.domains.brains.maps.backdrop import Backdrop
from lacim_core.domains.brains.registration import registration
from lacim_core.errors import InputError
from lacim_core.readers import archives
from lacim_core.readers.volumes import read_scan
from ui.panels.brains import brain
from ui.shell import data, state
from ui.widgets import controls, pictures, text

MOST_MB, MOST_FILES = 500, 1500
ON_REAL_HEADS = ("ixi-erm", "ixi-lacim-ds-learned")


def registered(files: list[UploadedFile]) -> tuple[registration.Registered, Backdrop]:
    """The files exist on disk only while they are read."""
    if len(files) > MOST_FILES or sum(file.size for file in files) > MOST_MB * 10**6:
        raise InputError(f"a scan may have at most {MOST_FILES:,} files and {MOST_MB} MB")
    with tempfile.TemporaryDirectory() as name:
        folder = path = Path(name)
        try:
            for file in files:
                if file.name.lower().endswith(".zip"):
                    archives.unpack(file, file.name, folder, MOST_MB * 10**6)
                else:
                    (own := archives.inside(folder, Path(file.name).name)).write_bytes(file.getvalue())
                    path = own if len(files) == 1 else folder
            scan = read_scan(path)
            found = registration.register(scan.image, scan.notes, path)
        except InputError as error:
            raise InputError(str(error).replace(str(folder / "x")[:-1], "").replace(name, "the upload")) from None
    return found, Backdrop.of_image(scan.image, found.to_mni)


def forget() -> None:
    del st.session_state["scan"]
    st.session_state["scans taken"] = st.session_state.get("scans taken", 0) + 1


text.heading(
    "Your scan",
    "A T1 scan is registered to MNI on this machine. It stays while this tab is open, and is never saved.",
)
ways = ({"sidebar": "The sidebar's"} if state.get("a") else {}) | {"age": "Older or younger, trained on real heads"}
# Models that have seen only phantoms have nothing to say of a real head.
if controls.choice("Models", "models", ways, "sidebar" if SOURCES[state.get("dataset")].own_data else "age") == "age":
    sides = data.sides(ON_REAL_HEADS)
    st.caption(f"These two were trained on {sides[0].model.source.credit}. They know nothing of dementia.")
else:
    sides = data.pair()
files = st.file_uploader(
    "NIfTI or MGZ, a .hdr with its .img, or a DICOM series; any of them may be in a zip file",
    accept_multiple_files=True,
    max_upload_size=MOST_MB,
    key=f"scan {st.session_state.get('scans taken', 0)}",
)
if files and st.session_state.get("scan", [None])[0] != (key := [file.file_id for file in files]):
    st.session_state.pop("scan", None)
    with st.spinner("Registering, for about ten seconds…"):
        st.session_state["scan"] = key, *registered(files)
if "scan" in st.session_state:
    (_, fit, backdrop), source = st.session_state["scan"], sides[0].model.source
    assert isinstance(source, Brains)
    scan = source.on_grid(fit, f"scan {fit.code}")
    st.button(f"Close scan {fit.code}", icon=":material/close:", on_click=forget)
    for warning in dict.fromkeys(w for side in sides for w in side.model.predict_prepared([scan])[0]["warnings"]):
        st.warning(text.sentence(warning))
    with st.expander(f"Check the registration: quality {fit.quality:.2f}", bool(fit.flags)):
        caption = "The template's outline and ventricles should lie on the scan's own."
        pictures.strip([planes.with_outline(fit.values / 255)], [caption], 720)
    brain.one_scan(sides, scan, backdrop=backdrop)
