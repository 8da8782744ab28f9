"""A cohort with every scan registered. The scans are kept on disk, so each is registered only once."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lacim_core.domains.brains.cohort.cohort import Cohort
from lacim_core.domains.brains.cohort.discovery import ScanFile
from lacim_core.domains.brains.registration.registration import Registered, cache_key, cached, register_file
from lacim_core.errors import InputError
from lacim_core.readers.text import readable
from lacim_core.system import progress
from lacim_core.system.cache import Cache, CacheError, cache_for
from lacim_core.system.machine import cores

_MOST_AT_ONCE = 16  # Each holds a scan or two in memory.


@dataclass(frozen=True)
class Study:
    cohort: Cohort  # without the scans that could not be read
    fits: list[Registered]  # one for each scan, without its voxels: see `scan`
    _cache: Cache
    _keys: list[bytes]

    @classmethod
    def open(cls, path: Path, mapping: str = "", **reading: Any) -> "Study":
        """`reading` goes to `Cohort.open`."""
        from nibabel import Nifti1Image  # noqa: F401 - It must be whole before several threads use it.

        cohort, cache = Cohort.open(path, mapping, **reading), cache_for(path, "scans")
        scans, fits, keys, skipped = [], [], [], dict(cohort.skipped)

        def fit(scan: ScanFile) -> tuple[Registered, bytes] | str:
            try:
                return replace(register_file(scan.path, cache), values=np.empty(0)), cache_key(scan.path)
            except CacheError:
                raise
            except InputError as error:
                return readable(str(error).removeprefix(f"{scan.path} "))

        pool = ThreadPoolExecutor(min(cores(), _MOST_AT_ONCE))
        try:
            found = progress.counted("Registering scans", pool.map(fit, cohort.scans), len(cohort.scans))
            for outcome, scan in zip(found, cohort.scans, strict=True):
                if isinstance(outcome, str):
                    skipped[scan.name] = outcome
                else:
                    scans.append(scan)
                    fits.append(outcome[0])
                    keys.append(outcome[1])
        finally:
            pool.shutdown(cancel_futures=True)
        if not scans:
            why = next((f" ({name}: {why})" for name, why in reversed(skipped.items())), "")
            raise InputError(f"{path} holds no readable T1 scan whose subject is in a table{why}")
        return cls(replace(cohort, scans=scans, skipped=skipped), fits, cache, keys)

    def scan(self, index: int) -> Registered:
        """As it was when the study was opened."""
        found = cached(self._keys[index], self._cache) or register_file(self.cohort.scans[index].path, self._cache)
        if found.digest != self.fits[index].digest:
            raise InputError(f"the scan {self.fits[index].code} has changed while it was in use: read the files again")
        return found
