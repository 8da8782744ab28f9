"""`streamlit run app/main.py`, except that torch is imported in the background."""

import gc
import os
import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    os.environ["LACIM_SERVER"] = str(os.getpid())  # See `lacim_core.serving.worker`.
    gc.disable()  # Collections would take a third of the imports' time, and find nothing. `loading` turns them on.
    from streamlit.web import cli

    from ui.shell import loading

    import_module("numpy")  # Both threads need it, and two that import one package at once can deadlock.
    loading.begin()
    cli.main(["run", str(Path(__file__).with_name("main.py")), *sys.argv[1:]], prog_name="streamlit")
