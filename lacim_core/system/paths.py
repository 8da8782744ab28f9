"""Where the product's own files and the user's saved work live."""

import os
from pathlib import Path


def product_root() -> Path:
    """The folder that holds `app/` and `pretrained/`: inside a wheel, or the checkout."""
    package = Path(__file__).resolve().parents[1]
    bundled = package / "_bundled"
    return bundled if bundled.is_dir() else package.parent


def home() -> Path:
    """`LACIM_HOME`, or the platform's user data folder."""
    if chosen := os.environ.get("LACIM_HOME"):
        return Path(chosen).expanduser().resolve()
    from platformdirs import user_data_path

    return user_data_path("lacim", appauthor=False).resolve()


def runs_folder() -> Path:
    return home() / "runs"


def uploads_folder() -> Path:
    """It holds a folder for each owner, and in that one for each upload."""
    return (home() / "uploads").resolve()


def bin_folder() -> Path:
    """It holds a folder for each owner, and in that one for each deletion."""
    return home() / "bin"
