"""Bring data in, and check it before training."""

import streamlit as st

from lacim_core.domains.brains.mri import Mri
from lacim_core.domains.photos import oxford
from lacim_core.domains.photos.images import Images
from lacim_core.domains.photos.pets import Pets
from lacim_core.domains.photos.waterbirds import Waterbirds
from lacim_core.errors import MissingData
from lacim_core.teaching import classroom
from lacim_core.workspace import uploads
from ui.panels.brains import cohort_audit
from ui.panels.data import fetching, holdings, picture_audit
from ui.shell import draft, identity, locations, pages
from ui.widgets import forms, pictures, text


def own(dataset: str, what: str, layouts: str) -> bool:
    """Returns whether there is data to look at."""
    has_data = locations.chosen(dataset) is not None
    with st.expander("Add other data") if has_data else st.container():
        st.markdown(layouts)
        locations.add(dataset, what)
    return holdings.choose(dataset) is not None


def pets() -> None:
    text.heading("Data", f"The pet photos are {source.credit}. They are not part of this app.")
    folder = holdings.choose("pets")
    try:
        oxford.locate(folder)
    except MissingData:
        st.info(
            "The photos are not on this machine. Without them, the pretrained models still answer for your own "
            "pictures, and their stored results are on Start and Compare."
        )
        if classroom.is_on():
            st.caption("Downloads are turned off in the classroom. Your teacher can fetch the photos beforehand.")
        elif st.button(f"Download them ({oxford.DOWNLOAD_MB} MB)", type="primary", icon=":material/download:"):
            with locations.progress_shown():
                oxford.download()
            st.rerun()
        locations.add("pets", "a folder that holds oxford-iiit-pet", takes_uploads=False)
        return
    dataset = draft.dataset()
    counts = (len(split.subject.unique()) for split in (dataset.train, dataset.validation, dataset.test))
    st.success("Ready: {:,} animals for training, {:,} for validation and {:,} for the test.".format(*counts))
    shown = dataset.train.spread(14).loaded()
    pictures.strip(shown.x, pictures.captions(shown, dataset.spec), 120)
    pages.link("environments", "Choose their scenes")


source = draft.plan().source
if isinstance(source, Waterbirds):
    text.heading("Data", f"This is {source.credit}. It is not part of this app.")
    if locations.chosen(source.name) is None:
        if fetching.offer(draft.plan()) and not classroom.is_on():
            upload = uploads.point_to(identity.owner(), source.name, str(source.usual_data()))
            upload.remember(options={"sample": "700"})
            st.rerun()
        locations.add(source.name, "a folder that holds its metadata.csv", takes_uploads=False)
    elif holdings.choose(source.name):
        draft.apply(forms.form(draft.editable(("sample",)), draft.plan().recipe.options, "data"))
        picture_audit.show(draft.plan())
elif isinstance(source, Images):
    text.heading("Data", "Bring your own pictures, and see what they hold before you train on them.")
    if own(
        "images",
        "your pictures",
        "Use folders such as `environment/class/` or `train/class/`, or a table (CSV, TSV, xlsx) that names each "
        "picture and its label. You will see how they were read, and can correct it.",
    ):
        picture_audit.show(draft.plan())
elif isinstance(source, Mri):
    text.heading("Data", "Point at your T1 scans and their table. Everything stays on the machine that runs this app.")
    if own(
        "mri",
        "your scans and their table",
        "Use a LONI download with `ADNIMERGE.csv` in its folder, BIDS or CAPS, OASIS, or any folder of scans with a "
        "table that names their subjects or files. Registration takes about ten seconds a scan, once.",
    ):
        cohort_audit.show(draft.plan())
elif isinstance(source, Pets):
    pets()
else:
    text.heading("Data", f"Give the files of {text.plain(source.title)}.")
    if own(source.name, "the data", ""):
        st.success(f"Ready: {len(draft.dataset().train):,} inputs for training.")
