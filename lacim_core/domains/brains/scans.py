"""A scan as a model is given it, with the way back to its file."""

from dataclasses import dataclass, field
from pathlib import Path

from lacim_core.data.source import Prepared
from lacim_core.domains.brains.registration.registration import Registered

NOT_FOR_DIAGNOSIS = "For research and teaching, not for diagnosis."


@dataclass(frozen=True)
class PreparedScan(Prepared):
    registered: Registered = field(kw_only=True)  # the way back to the scan's own grid
    file: Path | None = field(default=None, kw_only=True)  # for its voxels at their own resolution
