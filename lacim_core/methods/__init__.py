"""The methods, by name."""

from lacim_core.methods.base import Method
from lacim_core.methods.baselines.cnbb import Cnbb
from lacim_core.methods.baselines.dann import Dann
from lacim_core.methods.baselines.diva import Diva
from lacim_core.methods.baselines.erm import Erm
from lacim_core.methods.baselines.erm_adjusted import ErmAdjusted
from lacim_core.methods.baselines.erm_ds import ErmDs
from lacim_core.methods.baselines.groupdro import GroupDro
from lacim_core.methods.baselines.irm import Irm
from lacim_core.methods.baselines.linear import Linear
from lacim_core.methods.baselines.mmd_aae import MmdAae
from lacim_core.methods.baselines.sda import Sda
from lacim_core.methods.baselines.svae import Svae
from lacim_core.methods.baselines.vrex import Vrex
from lacim_core.methods.lacim.lacim_anchored import LacimAnchored
from lacim_core.methods.lacim.lacim_d import LacimD
from lacim_core.methods.lacim.lacim_ds import LacimDs
from lacim_core.methods.lacim.lacim_pooled import LacimPooled
from lacim_core.methods.lacim.lacim_rex import LacimRex
from lacim_core.system.registry import Registry

_LACIM: tuple[type[Method], ...] = (LacimAnchored, LacimD, LacimDs, LacimRex, LacimPooled)
_BASELINES: tuple[type[Method], ...] = (
    Erm,
    ErmAdjusted,
    ErmDs,
    Linear,
    GroupDro,
    Irm,
    Vrex,
    Dann,
    MmdAae,
    Diva,
    Svae,
    Cnbb,
    Sda,
)
METHODS: Registry[type[Method]] = Registry("method", Method, lambda: _LACIM + _BASELINES)
