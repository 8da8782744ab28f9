"""`lacim doctor`: what is installed, where things are kept, and whether each device can be trusted."""

import math
import os
import platform
import re
import shutil
from argparse import Namespace
from copy import deepcopy
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lacim_core import __version__
from lacim_core.cli.output import Output, table
from lacim_core.errors import InputError
from lacim_core.system.machine import cores
from lacim_core.system.paths import home, product_root

if TYPE_CHECKING:
    import torch


def doctor(arguments: Namespace) -> Output:
    import torch

    from lacim_core.system import devices

    versions = {"lacim-explorer": __version__, "python": platform.python_version(), **_packages()}
    missing = [name for name, version in versions.items() if version is None]
    folders = {"home": _folder(home()), "pretrained": _folder(product_root() / "pretrained")}
    checked = [_device(name) for name in ("cpu", *devices.present())]
    # Every Mac lists MPS, even an Intel one or a virtual machine that cannot use it. There the CPU is simply used.
    unused = [row for row in checked if row["name"] == "mps" and (devices.trouble("mps") or devices.asked() == "cpu")]
    problems = [f"{row['name']}: {row['problem']}" for row in checked if row["problem"] and row not in unused]
    problems += [f"{home()} cannot be written: set LACIM_HOME to a folder that can"] * (not folders["home"]["writable"])
    try:
        in_use = str(devices.choose_device())
    except InputError as error:
        in_use, problems = "", [*problems, str(error)]
    notes = [f"not installed, so what needs them will say so: {', '.join(missing)}"] * bool(missing)
    notes += [f"mps is not used: {row['problem']}" for row in unused if row["problem"]]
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
            found.differences["scout"] = _scout_difference(device, shape)
        except (RuntimeError, TypeError) as error:  # MPS refuses a type with a TypeError.
            return row | {"problem": f"it fails on {kind} ({' '.join(str(error).split())[:200]})"}
        differences = {part: value if math.isfinite(value) else None for part, value in found.differences.items()}
        row[kind] = {"seconds": round(found.seconds, 2), "differences": differences}
        if not found.agrees:
            return row | {"problem": f"it disagrees with the CPU on {kind}: set {devices.VARIABLE}=cpu"}
    return row


def _scout_difference(device: "torch.device", shape: tuple[int, ...]) -> float:
    """From the CPU, in the gradients of the network that looks for shortcuts, whose pooling no other has."""
    import torch

    from lacim_core.networks.scout import Scout

    scout, x, slopes = Scout(shape, 2), torch.rand(8, *shape, generator=torch.Generator().manual_seed(0)), []
    for own, batch in ((scout, x), (deepcopy(scout).to(device), x.to(device))):
        with torch.enable_grad():
            parts = torch.autograd.grad(own(batch)[:, 0].square().sum(), list(own.stages.parameters()))
        slopes.append(torch.cat([part.cpu().flatten() for part in parts]))
    return float((slopes[0] - slopes[1]).norm() / slopes[0].norm())


def _verdict(row: dict[str, Any]) -> str:
    agrees = "repeats itself" if row["name"] == "cpu" else "agrees with the CPU"
    return f"{row['title']} trains, and {agrees} on losses, answers, redrawing and gradients"
