"""The IXI project's healthy heads, on which the shipped models of older against younger were trained."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lacim_core.domains.brains.cohort.options import MriOptions
from lacim_core.domains.brains.mri import Mri


@dataclass(frozen=True)
class IxiOptions(MriOptions):
    label: str = "age"
    shift: str = "site"
    test_fold: str = "1/5"


class Ixi(Mri):
    name = "ixi"
    title = "IXI heads, older or younger"
    credit = "healthy adults of the IXI project (Imperial College London, CC BY-SA 3.0). Not for diagnosis"
    options_type = IxiOptions
    abilities = Mri.abilities | {"unlisted"}
    caveats = ("this model tells older from younger among healthy adults, and knows nothing of dementia",)

    def method_defaults(self) -> Mapping[str, Any]:
        return {**super().method_defaults(), "steps": 200, "network": "voxelwise"}
