"""A cohort with every scan registered. The scans are kept on disk, so each is registered only once."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lacim_core.domains.brains.cohort import Cohort
from lacim_core.domains.brains.registration import Registered, register_file
from lacim_core.errors import InputError
from lacim_core.system import progress
from lacim_core.system.cache import Cache, cache_for


@dataclass(frozen=True)
class Study:
    cohort: Cohort  # without the scans that could not be read
    fits: list[Registered]  # one for each scan, without its voxels: see `scan`
    _cache: Cache

    @classmethod
    def open(cls, path: Path, mapping: str = "") -> "Study":
        cohort, cache = Cohort.open(path, mapping), cache_for(path, "scans")
        scans, fits, skipped = [], [], dict(cohort.skipped)
        for done, scan in enumerate(cohort.scans):
            progress.report("Registering scans", done, len(cohort.scans))
            try:
                fits.append(replace(register_file(scan.path, cache), values=np.empty(0)))
                scans.append(scan)
            except InputError as error:
                if str(cache.path) in str(error):
                    raise
                skipped[scan.name] = str(error).removeprefix(f"{scan.path} ")
        if not scans:
            raise InputError(f"{path} holds no readable scan whose subject is in a table: see `lacim inspect`")
        return cls(replace(cohort, scans=scans, skipped=skipped), fits, cache)

    def scan(self, index: int) -> Registered:
        return register_file(self.cohort.scans[index].path, self._cache)
