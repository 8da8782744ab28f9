"""Where the product's own files and the user's saved work live."""

import os
from pathlib import Path

BACKBONES_VARIABLE = "LACIM_BACKBONES"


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


def backbones_folder() -> Path | None:
    chosen = os.environ.get(BACKBONES_VARIABLE)
    return Path(chosen).expanduser().absolute() if chosen else None


def as_variables() -> dict[str, str]:
    """For a process that starts in another folder, where a relative path would lead elsewhere."""
    backbones = backbones_folder()
    return {"LACIM_HOME": str(home())} | ({BACKBONES_VARIABLE: str(backbones)} if backbones else {})


def of_any_length(path: Path, windows: bool = os.name == "nt") -> Path:
    """Windows stops at 260 characters, unless an absolute path is marked as one that it need not parse."""
    text = str(path)
    if not windows or text.startswith("\\\\?\\"):
        return path
    return Path("\\\\?\\UNC" + text[1:] if text.startswith("\\\\") else "\\\\?\\" + text)


def runs_folder() -> Path:
    return home() / "runs"


def rules_folder() -> Path:
    """It holds a file for each of the user's sets, with the rules that were shown for it."""
    return home() / "rules"


def uploads_folder() -> Path:
    """It holds a folder for each owner, and in that one for each upload."""
    return (home() / "uploads").resolve()


def bin_folder() -> Path:
    """It holds a folder for each owner, and in that one for each deletion."""
    return home() / "bin"
