"""A scan as a model is given it, with the way back to its file."""

from abc import abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

from lacim_core.data.samples import Prepared, Samples
from lacim_core.data.source import Swappable
from lacim_core.domains.brains.registration.registration import Registered

NOT_FOR_DIAGNOSIS = "For research and teaching, not for diagnosis."


@dataclass(frozen=True)
class PreparedScan(Prepared):
    registered: Registered = field(kw_only=True)  # the way back to the scan's own grid
    file: Path | None = field(default=None, kw_only=True)  # for its voxels at their own resolution


class OfScans(Swappable):
    @abstractmethod
    def test_scan(self, row: Samples) -> Prepared:
        """One row of a dataset that this source built, with the way back to its own grid if it has one."""
