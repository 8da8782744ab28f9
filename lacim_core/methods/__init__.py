"""The methods, by name."""

from lacim_core.methods.base import Method
from lacim_core.methods.erm import Erm
from lacim_core.methods.erm_adjusted import ErmAdjusted
from lacim_core.methods.lacim_anchored import LacimAnchored
from lacim_core.methods.lacim_d import LacimD
from lacim_core.methods.lacim_ds import LacimDs

_ALL: tuple[type[Method], ...] = (Erm, ErmAdjusted, LacimD, LacimDs, LacimAnchored)
METHODS = {method.name: method for method in _ALL}
