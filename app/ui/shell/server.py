"""What the server does once, when its first visitor comes."""

import streamlit as st
import torch

from lacim_core.jobs import worker
from lacim_core.teaching import classroom
from lacim_core.workspace import bin


def start() -> None:
    # A page's tensors are small: more threads would only wait for each other, and for the browser and the trainer.
    torch.set_num_threads(1)
    classroom.hand_down_limits()
    _once()


@st.cache_resource(show_spinner=False)
def _once() -> None:
    worker.wake()  # Runs that were waiting when the machine stopped go on.
    bin.listed("")
