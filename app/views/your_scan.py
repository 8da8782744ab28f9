"""Upload one scan, then predict and explain."""

import tempfile
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from lacim_core.data.source import Prepared
from lacim_core.domains.brains import planes
from lacim_core.domains.brains.brains import PreparedScan
from lacim_core.errors import InputError
from lacim_core.models.model import Model
from lacim_core.readers import archives, dicom
from lacim_core.readers.folders import files_under
from ui.panels import brain
from ui.shell import data
from ui.widgets import pictures, text

MOST_MB, MOST_FILES = 500, 1500


def prepared(model: Model, files: list[UploadedFile]) -> Prepared:
    """The files exist on disk only while they are read."""
    if len(files) > MOST_FILES or sum(file.size for file in files) > MOST_MB * 10**6:
        raise InputError(f"a scan may have at most {MOST_FILES:,} files and {MOST_MB} MB")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            for file in files:
                if file.name.lower().endswith(".zip"):
                    archives.unpack(file, file.name, folder, MOST_MB * 10**6)
                else:
                    archives.inside(folder, Path(file.name).name).write_bytes(file.getvalue())
            found = [
                path for path in files_under(folder) if not path.name.lower().endswith((".img", ".img.gz", ".mat"))
            ]
            if any(map(dicom.is_dicom, found)):
                return model.prepare(folder)
            if len(found) != 1:
                raise InputError("give one scan: a single volume, a .hdr with its .img, or the files of a DICOM series")
            return model.prepare(found[0])
        except InputError as error:
            raise InputError(str(error).replace(str(folder / "x")[:-1], "").replace(name, "the upload")) from None


sides = data.pair()
model = sides[0].model
text.heading("Your scan", "A T1 scan is registered to MNI on this machine, and is not saved.")
files = st.file_uploader(
    "NIfTI or MGZ, a .hdr with its .img, or a DICOM series as files or a zip file",
    accept_multiple_files=True,
    max_upload_size=MOST_MB,
)
if files:
    key = [file.file_id for file in files], model.recipe.dataset, model.spec.shape
    if st.session_state.get("scan", [None])[0] != key:
        with st.spinner("Registering, for about ten seconds…"):
            st.session_state["scan"] = key, prepared(model, files)
    scan = st.session_state["scan"][1]
    for warning in dict.fromkeys(w for side in sides for w in side.model.predict_prepared([scan])[0]["warnings"]):
        st.warning(text.sentence(warning))
    assert isinstance(scan, PreparedScan)
    with st.expander(f"Check the registration: quality {scan.registered.quality:.2f}", bool(scan.registered.flags)):
        caption = "The template's outline and ventricles should lie on the scan's own."
        pictures.strip([planes.with_outline(scan.registered.values / 255)], [caption], 720)
    brain.one_scan(sides, scan)
else:
    st.session_state.pop("scan", None)
