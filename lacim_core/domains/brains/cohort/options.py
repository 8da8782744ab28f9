"""What a user may choose about their own cohort."""

from dataclasses import dataclass
from typing import Any

from lacim_core.config.options import option
from lacim_core.data import reading
from lacim_core.domains.brains.brains import BrainOptions

AUTO = "auto"


def _left_out(label: str, help: str) -> Any:
    return option("leave-out", label, help, choices=("leave-out", "keep"))


@dataclass(frozen=True)
class MriOptions(BrainOptions):
    agreement: tuple[tuple[float, ...], ...] = ((1.0,), (0.85,))
    label: str = reading.text_option("Label", "The column to predict: any but an identifier.", "diagnosis")
    label_cuts: str = reading.text_option(
        "Label's cuts",
        "Where to divide a measured label into classes, such as 60,75. By default at its median.",
        pattern=r"(-?\d{1,9}(\.\d{1,9})?(, ?-?\d{1,9}(\.\d{1,9})?){0,18})?",
    )
    shift: str = reading.text_option(
        "Shift",
        "The column that makes the environments. A measured one is cut into low, middle and high. auto: age or else "
        "site, where a group of it holds every class; otherwise the test set is a fifth of all subjects.",
        AUTO,
    )
    test_environment: str = reading.text_option(
        "Test environment", "The group of the shift's column to hold out. By default the last."
    )
    test_fold: str = reading.fold_option()
    own_split: str = option(
        "use",
        "The cohort's own split",
        "use: where a column, tables or folders mark scans as train and test, they are kept so.",
        choices=("use", "ignore"),
    )
    environments: str = reading.text_option(
        "Training environments", "Another column to divide the training scans by, as a shift in sex needs."
    )
    test_classes: str = option(
        "all", "Classes in the test set", "any: accept a test set that lacks a class.", choices=("all", "any")
    )
    context: str = reading.text_option(
        "Context",
        "A column that may be a shortcut. Some methods are told it. auto: the scanner, where the recorded site, maker, "
        "model or field strength differs between scans.",
        AUTO,
    )
    scanner_effect: str = option(
        "none",
        "Scanner effect",
        "added: put a synthetic effect on the scans, tied to the label by the agreement. It replaces the shift.",
        choices=("none", "added"),
    )
    flagged: str = _left_out("Flagged scans", "Scans that fit the template poorly or are truncated.")
    doubtful_sides: str = _left_out(
        "Left and right in doubt",
        "Analyze files, and those whose qform and sform disagree. keep: you have checked them.",
    )
    doubtful_t1: str = _left_out(
        "Not known to be T1", "Scans whose name and header do not say what they are. keep: you know that they are T1."
    )
    exclude: str = reading.exclude_option("scans")
    columns: str = reading.columns_option("subject=Patient,diagnosis=Status")
    scans: str = reading.text_option(
        "T1 scans", "Text that the path of each T1 holds, where their names do not say. * stands for anything."
    )
    manifest: str = reading.manifest_option()
    encoding: str = reading.encoding_option()

    @property
    def adds_scanners(self) -> bool:
        return self.scanner_effect == "added"
