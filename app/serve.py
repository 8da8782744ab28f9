"""`streamlit run app/main.py`, except that torch is imported while the browser is still starting."""

import gc
import os
import sys
import threading
import time
from importlib import import_module
from pathlib import Path


def preload() -> None:
    from streamlit import runtime

    try:
        # The browser has as much to do as the server, and cannot begin until the port is open.
        while not runtime.exists() or runtime.get_instance().state is runtime.RuntimeState.INITIAL:
            time.sleep(0.01)
        import_module("lacim_core.models.model")
    finally:
        gc.freeze()
        gc.enable()


if __name__ == "__main__":
    os.environ["LACIM_SERVER"] = str(os.getpid())  # See `lacim_core.serving.worker`.
    gc.disable()  # Collections would take a third of the imports' time, and find nothing.
    from streamlit.web import cli

    import_module("numpy")  # Both threads need it, and two that import one package at once can deadlock.
    threading.Thread(target=preload, name="preload", daemon=True).start()
    cli.main(["run", str(Path(__file__).with_name("main.py")), *sys.argv[1:]], prog_name="streamlit")
