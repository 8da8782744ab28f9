"""What `lacim inspect` says of any set of the user's files. Pictures and scans each add their own findings."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from lacim_core.data.confounds import confounds
from lacim_core.data.dataset import Dataset
from lacim_core.data.inventory import Inventory
from lacim_core.data.record import SPLITS
from lacim_core.readers.listing import LEFT_OUT


def placed(dataset: Dataset) -> list[tuple[str, str]]:
    """Each file's split, and its environment, which is "test" in the test and "" if it is left out."""
    assert dataset.inventory is not None
    places = [(LEFT_OUT, "")] * len(dataset.inventory.files)
    for split in SPLITS:
        rows = getattr(dataset, split)
        for file, code in zip((rows.x // dataset.inventory.variants).tolist(), rows.environment.tolist(), strict=True):
            places[file] = split, dataset.spec.environments[code] if code >= 0 else "test"
    return places


def findings(
    data: Path,
    inventory: Inventory,
    outcome: Dataset | str,
    splits: Iterable[str],
    columns: Mapping[str, Sequence[Any]],
    doubts: Sequence[str],
) -> dict[str, Any]:
    """`outcome` is the dataset, or why there is none. `columns` are all that the labels might follow."""
    tied = confounds(inventory.column("label"), inventory.subjects, columns)
    found = {
        "path": str(data),
        "splits": dict(sorted(Counter(filter(None, splits)).items())),
        "skipped": [{"file": name, "error": why} for name, why in inventory.skipped.items()],
        "ignored_tables": [{"file": name, "error": why} for name, why in inventory.ignored.items()],
        "confounds": tied,
        "warnings": [*doubts, *(entry["words"] for entry in tied)],
    }
    if isinstance(outcome, str):
        return found | {"notes": [], "problem": outcome}
    return found | {"notes": [note for note in outcome.notes if note not in doubts]}
