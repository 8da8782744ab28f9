"""Bring data in, and check it before training."""

from collections.abc import Callable

import streamlit as st

from lacim_core.domains.brains.mri import Mri
from lacim_core.domains.photos import oxford
from lacim_core.domains.photos.images import Images
from lacim_core.domains.photos.pets import Pets
from lacim_core.domains.photos.waterbirds import Waterbirds
from lacim_core.errors import MissingData
from lacim_core.models.plan import Plan
from lacim_core.teaching import classroom
from lacim_core.workspace import uploads
from ui.panels.brains import cohort_audit
from ui.panels.data import fetching, holdings, picture_audit
from ui.shell import data, draft, identity, locations, pages, state
from ui.widgets import forms, pictures, text


def own(dataset: str, what: str, invitation: str, layouts: str, audit: Callable[[Plan], None]) -> None:
    """What was found comes first, and the ways to change the data after it."""
    has_data = locations.chosen(dataset) is not None
    if not has_data:
        text.answer("invitation").markdown(invitation)
    notices, findings = st.container(), st.container()
    present = holdings.choose(dataset, notices)
    with st.expander("Add other data", key=f"add {state.get('data')}") if has_data else st.container():
        st.markdown(layouts)
        locations.add(dataset, what)
    if present:
        with findings:
            audit(draft.plan())


def pets(source: Pets) -> None:
    st.markdown(f"The pet photos are {source.credit}. They are not part of this app.")
    folder = holdings.choose("pets", st.container())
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
    pages.link("environments", "Choose their backgrounds")


def counted(plan: Plan) -> None:
    st.success(f"Ready: {len(data.built(plan).train):,} inputs for training.")


def birds(plan: Plan) -> None:
    picture_audit.show(plan)
    with text.fold("Use more or fewer of the birds"):
        draft.apply(forms.form(draft.editable(("sample",)), plan.recipe.options))


source = draft.plan().source
st.title("Data", anchor=False)
if isinstance(source, Waterbirds):
    st.caption(f"This is {source.credit}. It is not part of this app.")
    if locations.chosen(source.name) is None:
        if fetching.offer(draft.plan()) and not classroom.is_on():
            upload = uploads.point_to(identity.owner(), source.name, str(source.usual_data()))
            upload.remember(options={"sample": "700"})
            st.rerun()
        locations.add(source.name, "a folder that holds its metadata.csv", takes_uploads=False)
    else:
        place = st.container()
        if holdings.choose(source.name, place):
            with place:
                birds(draft.plan())
elif isinstance(source, Images):
    own(
        "images",
        "your pictures",
        "Bring a folder of pictures, with a folder in it for each class.",
        "Other layouts work too, such as `hospital/class/` or `train/class/`, or a table (CSV, TSV, xlsx) that names "
        "each picture and its label. You will see how they were read, and can correct it.",
        picture_audit.show,
    )
elif isinstance(source, Mri):
    own(
        "mri",
        "your scans and their table",
        "Bring a cohort's T1 scans and their table. Everything stays on the machine that runs this app.",
        "Use a LONI download with `ADNIMERGE.csv` in its folder, BIDS or CAPS, OASIS, or any folder of scans with a "
        "table that names their subjects or files. Registration takes about ten seconds a scan, once.",
        cohort_audit.show,
    )
elif isinstance(source, Pets):
    pets(source)
else:
    own(source.name, "the data", f"Give the files of {text.plain(source.title)}.", "", counted)
