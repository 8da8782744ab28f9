"""`lacim doctor`: what is installed, where things are kept, and whether each device can be trusted."""

import math
import os
import platform
import re
import shutil
from argparse import Namespace
from importlib import metadata
from pathlib import Path
from typing import Any

from lacim_core import __version__
from lacim_core.cli.output import Output, table
from lacim_core.errors import InputError
from lacim_core.system.machine import cores
from lacim_core.system.paths import home, product_root


def doctor(arguments: Namespace) -> Output:
    import torch

    from lacim_core.system import devices

    versions = {"lacim-explorer": __version__, "python": platform.python_version(), **_packages()}
    missing = [name for name, version in versions.items() if version is None]
    folders = {"home": _folder(home()), "pretrained": _folder(product_root() / "pretrained")}
    checked = [_device(name) for name in ("cpu", *devices.present())]
    problems = [f"{row['name']}: {row['problem']}" for row in checked if row["problem"]]
    problems += [f"{home()} cannot be written: set LACIM_HOME to a folder that can"] * (not folders["home"]["writable"])
    try:
        in_use = str(devices.choose_device())
    except InputError as error:
        in_use, problems = "", [*problems, str(error)]
    notes = [f"not installed, so what needs them will say so: {', '.join(missing)}"] * bool(missing)
    if shutil.which("nvidia-smi") and not torch.cuda.is_available():
        notes.append("this machine has NVIDIA's driver, but this torch finds no card: see Devices in docs/reference.md")
    system = f"{platform.platform()}, {cores()} cores"
    lines = [("System", system), *((name, version or "missing") for name, version in versions.items())]
    lines += [(f"Folder: {name}", f"{own['path']} ({own['free_gb']} GB free)") for name, own in folders.items()]
    lines += [(f"Device: {row['name']}", row["problem"] or _verdict(row)) for row in checked]
    value = {"system": system, "versions": versions, "missing": missing, "folders": folders, "devices": checked}
    value |= {"in_use": in_use, "problems": problems}
    return Output(value, table([*lines, ("In use", in_use or "none")]), [*notes, *problems], 1 if problems else 0)


def _packages() -> dict[str, str | None]:
    """The version of each package that the product asks for."""
    try:
        wanted = [line for line in metadata.requires("lacim-explorer") or () if "extra ==" not in line]
    except metadata.PackageNotFoundError:  # It runs from a checkout that was never installed.
        wanted = ["numpy", "torch"]
    names = (re.split(r"[^\w-]", line)[0] for line in wanted)
    return {name: next((found.version for found in metadata.distributions(name=name)), None) for name in names}


def _folder(path: Path) -> dict[str, Any]:
    nearest = next(folder for folder in (path, *path.parents) if folder.exists())
    writable = nearest.is_dir() and os.access(nearest, os.W_OK)
    return {"path": str(path), "writable": writable, "free_gb": round(shutil.disk_usage(nearest).free / 1e9)}


def _device(name: str) -> dict[str, Any]:
    import torch

    from lacim_core.system import devices
    from lacim_core.training import checkup

    if cause := devices.trouble(name):
        return {"name": name, "problem": f"it does not work ({cause})"}
    row: dict[str, Any] = {"name": name, "title": devices.title(device := torch.device(name)), "problem": ""}
    for kind, shape in checkup.SHAPES.items():
        try:
            found = checkup.check(device, shape)
        except (RuntimeError, TypeError) as error:  # MPS refuses a type with a TypeError.
            return row | {"problem": f"it fails on {kind} ({' '.join(str(error).split())[:200]})"}
        differences = {part: value if math.isfinite(value) else None for part, value in found.differences.items()}
        row[kind] = {"seconds": round(found.seconds, 2), "differences": differences}
        if not found.agrees:
            return row | {"problem": f"it disagrees with the CPU on {kind}: set {devices.VARIABLE}=cpu"}
    return row


def _verdict(row: dict[str, Any]) -> str:
    agrees = "repeats itself" if row["name"] == "cpu" else "agrees with the CPU"
    return f"{row['title']} trains, and {agrees} on losses, answers, redrawing and gradients"
