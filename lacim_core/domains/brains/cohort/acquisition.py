"""The scanner that took a scan, in one spelling whether a table, a BIDS sidecar or a DICOM header records it."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lacim_core.domains.brains.cohort import identifiers

# What tables call each fact. The first is its name in BIDS sidecars, and the second in DICOM headers.
HEADINGS = {
    "site": ("InstitutionName", "InstitutionName"),
    "maker": ("Manufacturer", "Manufacturer", "ScannerManufacturer", "vendor", "maker"),
    "model": ("ManufacturersModelName", "ManufacturerModelName", "Mfg Model", "ScannerModel", "Scanner"),
    "field strength": ("MagneticFieldStrength", "MagneticFieldStrength", "FLDSTRENG", "Field Strength", "tesla"),
}
PROTOCOL = "Imaging Protocol"  # LONI's column of NAME=VALUE;NAME=VALUE
_MAKERS = {
    "siemens": "Siemens",
    "philips": "Philips",
    "ge": "GE",
    "general": "GE",
    "toshiba": "Canon",
    "canon": "Canon",
}
_MOST_SIDECAR_BYTES = 1_000_000


def sidecar(volume: Path) -> dict[str, Any]:
    """The JSON file that dcm2niix saves beside a volume. One that is absent or damaged says nothing."""
    with (
        suppress(OSError, ValueError, RecursionError),
        volume.with_name(f"{identifiers.stem(volume.name)}.json").open("rb") as file,
    ):
        if isinstance(found := json.loads(file.read(_MOST_SIDECAR_BYTES)), dict):
            return found
    return {}


def facts(*records: Mapping[str, Any]) -> dict[str, str]:
    """Each fact from the first record that has it."""
    found = {}
    for fact, headings in HEADINGS.items():
        written = (record.get(heading) for record in records for heading in headings)
        if value := next(filter(None, (_spelt(fact, str(own)) for own in written if own)), ""):
            found[fact] = value
    return found


def _spelt(fact: str, text: str) -> str:
    text = " ".join(text.replace("_", " ").split())[:60]
    if fact == "maker":
        return _MAKERS.get(text.casefold().partition(" ")[0], text)
    if fact != "field strength":
        return text
    if not (number := re.search(r"\d+([.,]\d+)?", text)):
        return ""
    tesla = float(number[0].replace(",", "."))
    tesla /= 10_000 if tesla > 100 else 1  # Some scanners write gauss.
    return f"{round(2 * tesla) / 2 if tesla > 0.9 else round(tesla, 2):g} T"  # A 3 T magnet may report 2.89.
