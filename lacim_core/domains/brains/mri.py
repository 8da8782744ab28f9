"""The user's own T1 scans, with labels, environments and attributes from their tables."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from torch import Tensor

from lacim_core.data.inventory import Inventory
from lacim_core.data.samples import Prepared, Samples
from lacim_core.data.source import OwnData, Preset
from lacim_core.domains.brains.brains import Brains
from lacim_core.domains.brains.cohort import identifiers, inspection
from lacim_core.domains.brains.cohort.cohort import Cohort
from lacim_core.domains.brains.cohort.discovery import everything_in
from lacim_core.domains.brains.cohort.options import AUTO, MriOptions
from lacim_core.domains.brains.cohort.splitting import ScanBuilder
from lacim_core.domains.brains.cohort.study import Scans, Study
from lacim_core.domains.brains.scans import PreparedScan
from lacim_core.domains.brains.synthetic import scanners
from lacim_core.errors import InputError, MissingData

_READING = ("scans", "manifest", "encoding")


class Mri(Brains, OwnData):
    name = "mri"
    title = "Your brain scans"
    credit = "the user's own scans. For research and teaching, not for diagnosis"
    options_type: ClassVar[type[MriOptions]] = MriOptions
    names_identify = True
    variant_options = (
        *("grid", "label", "label_cuts", "shift", "test_environment", "environments", "context"),
        *("scanner_effect", "effect", "flagged", "exclude", "columns", "test_fold", *_READING),
        *("doubtful_sides", "doubtful_t1", "test_classes", "own_split"),
    )
    presets = (Preset("Your cohort", "The label, shift and scans that are chosen on the Data page.", {}),)

    def __init__(self, options: MriOptions) -> None:
        super().__init__(options)
        self.crossed = options.adds_scanners
        self.context_word = "scanner" if self.crossed or options.context == AUTO else "context"

    def method_defaults(self) -> Mapping[str, Any]:
        return {**super().method_defaults(), "network": "ridge"}

    @property
    def swap_targets(self) -> tuple[str, ...]:
        return scanners.NAMES if self.crossed else ()

    def recontext(self, x: Tensor, context: Tensor, mask: Tensor | None = None) -> Tensor:
        """A real scan's own scanner cannot be undone, so the synthetic effect goes on top of it."""
        return scanners.apply(x, context, self.options.effect)

    def test_scan(self, row: Samples) -> Prepared:
        assert isinstance(row.store, Scans)
        index = int(row.x) // Study.variants
        file, fit = row.store.study.files[index], row.store.study.registered(index)
        return PreparedScan(row.loaded().x[0], f"scan {file.code}", fit.warnings, registered=fit, file=file.path)

    def cohort(self, data: Path) -> Cohort:
        """Its scans and tables, with no registration."""
        needed = [getattr(self.options, name) for name in ("label", "shift", "environments", "context")]
        reading = {name: getattr(self.options, name) for name in _READING}
        return Cohort.open(data, self.options.columns, needed=needed, **reading)

    def study(self, data: Path | None) -> Study:
        if data is None:
            raise MissingData(
                "the mri dataset needs your scans: give the folder that holds them and their table as data"
            )
        return Study.open(data, self.cohort(data), self.options)

    @contextmanager
    def builder(self, data: Path | None) -> Iterator[ScanBuilder]:
        try:
            yield ScanBuilder(self.study(data), self.options)
        except InputError as error:
            error.args = (identifiers.scrubbed(str(error)),)
            raise error from None

    def inventory(self, data: Path | None) -> Inventory:
        with self.builder(data) as builder:
            builder.read_attributes()
            return builder.inventory

    def as_manifest(self, found: Mapping[str, Any]) -> list[list[Any]]:
        return inspection.as_manifest(found)

    def inspect(self, data: Path) -> tuple[dict[str, Any], list[str]]:
        found = inspection.inspect(self.study(data), self.options, data)
        return found, inspection.summary(found)

    @classmethod
    def count_inputs(cls, data: Path) -> float:
        """A little more than their number, so that it wins a tie."""
        try:
            return 1.001 * len(everything_in(data).scans)
        except InputError:
            return 0

    def environments(self, data: Path | None) -> tuple[str, ...]:
        if self.crossed:
            return ()
        with self.builder(data) as builder:
            return builder.shift_groups().names
