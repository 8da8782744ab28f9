"""A cohort with every scan registered. The scans are kept on disk, so each is registered only once."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from lacim_core.data.inventory import Inventory
from lacim_core.data.store import Store
from lacim_core.domains.brains.brains import BrainOptions, scanned
from lacim_core.domains.brains.cohort.cohort import Cohort
from lacim_core.domains.brains.registration import template
from lacim_core.domains.brains.registration.registration import Registered, cached, content_key, register_file
from lacim_core.domains.brains.synthetic import scanners
from lacim_core.errors import InputError
from lacim_core.readers.listing import File, Listing
from lacim_core.readers.text import readable
from lacim_core.system import progress
from lacim_core.system.cache import Cache, CacheError, cache_for
from lacim_core.system.machine import cores

_MOST_AT_ONCE = 16  # Each holds a scan or two in memory.


@dataclass(frozen=True, kw_only=True)
class Study(Inventory):
    """A scan has a key for each synthetic scanner. The first leaves it as it is."""

    variants = len(scanners.NAMES)
    cohort: Cohort  # without the scans that could not be read
    fits: list[Registered]  # one for each scan, without its voxels: see `registered`
    cache: Cache
    options: BrainOptions

    @classmethod
    def open(cls, path: Path, cohort: Cohort, options: BrainOptions) -> "Study":
        """Its files have no labels yet, since those depend on the column that is asked for."""
        from nibabel import Nifti1Image  # noqa: F401 - It must be whole before several threads use it.

        cache, scans, fits, skipped = cache_for(path, "scans"), [], [], dict(cohort.skipped)

        def fit(scan: File) -> Registered | str:
            try:
                return replace(register_file(scan.path, cache), values=np.empty(0))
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
                    scans.append(replace(scan, digest=outcome.digest, code=outcome.code, quality=outcome.quality))
                    fits.append(outcome)
        finally:
            pool.shutdown(cancel_futures=True)
        if not scans:
            why = next((f" ({name}: {why})" for name, why in reversed(skipped.items())), "")
            raise InputError(f"{path} holds no readable T1 scan whose subject is in a table{why}")
        listing = Listing(cohort.layout, list(scans), skipped=skipped, ignored=cohort.ignored)
        return cls(**vars(listing), cohort=replace(cohort, scans=scans), fits=fits, cache=cache, options=options)

    @cached_property
    def store(self) -> "Scans":
        """It reads from a copy, since a cycle would hold its memory until the next collection."""
        return Scans(replace(self))

    def registered(self, index: int) -> Registered:
        """As it was when the study was opened."""
        file, fit = self.files[index], self.fits[index]
        found = cached(content_key(fit.digest, fit.notes), self.cache) or register_file(file.path, self.cache)
        if found.digest != file.digest:
            raise InputError(f"the scan {file.code} has changed while it was in use: read the files again")
        return found


class Scans(Store):
    def __init__(self, study: Study) -> None:
        def read(key: int) -> np.ndarray:
            index, scanner = divmod(key, study.variants)
            head = template.at_side(study.registered(index).values / 255, side)
            return scanned(torch.from_numpy(head), scanner, study.options.effect)

        self.study, side = study, int(study.options.grid)
        super().__init__((1, side, side, side), read)
