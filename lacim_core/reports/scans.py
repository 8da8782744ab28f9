"""What a source of scans can write of its models, for commands that know no domain."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, runtime_checkable

from lacim_core.data.samples import Prepared
from lacim_core.errors import InputError
from lacim_core.models.model import Model


@runtime_checkable
class ScanReports(Protocol):
    def report(
        self, model: Model, twin: Model | None, given: Prepared, how: str, target: str, *atlas: Path | None
    ) -> str:
        """A page of HTML that explains one answer. `twin` differs only in its seed."""

    def maps_archive(self, models: Sequence[Model]) -> bytes:
        """A zip file of the answer and the map for each input that each model held out."""


def of(model: Model) -> ScanReports:
    if not isinstance(source := model.source, ScanReports):
        raise InputError(f"an archive of maps is for models of scans, and not of {source.name}")
    return source
