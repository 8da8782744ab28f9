"""The methods, by name."""

from lacim_core.methods.base import Method
from lacim_core.methods.cnbb import Cnbb
from lacim_core.methods.dann import Dann
from lacim_core.methods.diva import Diva
from lacim_core.methods.erm import Erm
from lacim_core.methods.erm_adjusted import ErmAdjusted
from lacim_core.methods.erm_ds import ErmDs
from lacim_core.methods.groupdro import GroupDro
from lacim_core.methods.irm import Irm
from lacim_core.methods.lacim_anchored import LacimAnchored
from lacim_core.methods.lacim_d import LacimD
from lacim_core.methods.lacim_ds import LacimDs
from lacim_core.methods.lacim_pooled import LacimPooled
from lacim_core.methods.lacim_rex import LacimRex
from lacim_core.methods.linear import Linear
from lacim_core.methods.mmd_aae import MmdAae
from lacim_core.methods.sda import Sda
from lacim_core.methods.svae import Svae
from lacim_core.methods.vrex import Vrex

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
METHODS = {method.name: method for method in _LACIM + _BASELINES}
