"""Earlier releases' module paths and names. They keep working through these tables, and no other code uses them."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.machinery import ModuleSpec
from operator import attrgetter
from types import ModuleType
from typing import Any

# Each package, and the old modules that it now holds. One that has a new name too is written old=new.
MODULES = {
    "system": "paths storage cache progress transfer exports=spreadsheets runs.devices runs.machine",
    "config": "options recipe",
    "data": "statistics datasets.base=source datasets.augment datasets.priors datasets.splits datasets.store",
    "methods.lacim": "methods.lacim_anchored methods.lacim_d methods.lacim_ds methods.lacim_pooled methods.lacim_rex",
    "methods.baselines": (
        "methods.cnbb methods.dann methods.diva methods.erm methods.erm_adjusted methods.erm_ds methods.groupdro "
        "methods.irm methods.mmd_aae methods.penalised methods.sda methods.svae methods.vrex"
    ),
    "methods.confounding": "methods.anchor methods.views",
    "models": "plan model catalog embedding familiarity",
    "domains.digits": "datasets.digits datasets.cues datasets.mnist datasets.handwriting",
    "domains.photos": (
        "datasets.images datasets.library datasets.photos datasets.pets datasets.oxford datasets.scenes "
        "datasets.staged datasets.resampling scenery.animals scenery.compose scenery.landscapes scenery.masks "
        "scenery.pen analysis.audit=inspection"
    ),
    "domains.brains": (
        "datasets.brains datasets.phantom datasets.mri datasets.binning neuro.alignment neuro.cohort "
        "neuro.columns neuro.discovery neuro.identifiers neuro.phantoms neuro.regions neuro.registration "
        "neuro.scanners neuro.sheets neuro.study neuro.template analysis.anatomy analysis.brain_report "
        "analysis.planes analysis.cohort_audit=inspection"
    ),
    "domains.simulation": "datasets.simulation analysis.recovery",
    "training": "runs.loop runs.checkpoint runs.run runs.training=running",
    "training.sweeps": "sweeps.grid sweeps.launch sweeps.results sweeps.tables",
    "serving": "classroom uploads lessons runs.queue runs.worker",
}
# By the module's path of today.
NAMES = {
    "lacim_core.datasets": {"SOURCES": "lacim_core.data:SOURCES"},
    "lacim_core.system.cache": {
        "MAX_BYTES": "lacim_core.system.limits:Limits.cache_bytes",
        "MAX_CLASSROOM_BYTES": "lacim_core.serving.classroom:MAX_CACHE_BYTES",
    },
    "lacim_core.models.model": {name: f"lacim_core.models.stored:{name}" for name in ("FORMAT", "MAX_WEIGHT_BYTES")},
    "lacim_core.domains.photos.images": {
        name: f"lacim_core.domains.photos.splitting:{name}" for name in ("MAX_CLASSES", "MAX_GROUPS", "NOT_RECORDED")
    },
    "lacim_core.domains.brains.mri": {
        name: f"lacim_core.domains.brains.splitting:{name}" for name in ("MAX_CLASSES", "NOT_RECORDED", "OTHER")
    },
    "lacim_core.domains.brains.anatomy": {"attributes_only": "lacim_core.domains.brains.baselines:attributes_only"},
    "lacim_core.system.transfer": {"sent": "lacim_core.system.transfer:to_device"},
    "lacim_core.networks.decoders": {"Painter": "lacim_core.networks.decoders:DecoderNetwork"},
    "lacim_core.domains.photos.staged": {"Cast": "lacim_core.domains.photos.staged:Subjects"},
    "lacim_core.data.source": {name: f"lacim_core.data.samples:{name}" for name in ("DataSpec", "Samples")},
    "lacim_core.data.splits": {"standing_in": "lacim_core.data.splits:impute_median"},
}


def old_names(module: str) -> Callable[[str], Any]:
    """A module's `__getattr__`."""

    def find(name: str) -> Any:
        if name not in NAMES.get(module, ()):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        path, _, new = NAMES[module][name].partition(":")
        return attrgetter(new)(import_module(path))

    return find


def old_method(new: str) -> Callable[..., Any]:
    return lambda self, *arguments, **named: getattr(self, new)(*arguments, **named)


class OldPaths:
    """An import hook. An old path gives the very module that the new one does."""

    def __init__(self, root: str, table: Mapping[str, str]) -> None:
        self.paths = {}
        for package, entries in table.items():
            for old, _, new in (entry.partition("=") for entry in entries.split()):
                self.paths[f"{root}.{old}"] = f"{root}.{package}.{new or old.rpartition('.')[2]}"
        self.packages = {old.rpartition(".")[0] for old in self.paths}

    def install(self) -> None:
        """Last, so that it is asked only for what no longer exists."""
        sys.meta_path.append(self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in self.paths or name in self.packages:
            return ModuleSpec(name, self, is_package=name in self.packages)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if (name := module.__name__) in self.paths:
            sys.modules[name] = import_module(self.paths[name])
        else:
            vars(module)["__getattr__"] = old_names(name)
