"""This domain's datasets."""

from lacim_core.domains.brains.ixi import Ixi
from lacim_core.domains.brains.mri import Mri
from lacim_core.domains.brains.synthetic.phantom import Phantom

RANK, SOURCES = 3, (Phantom, Mri, Ixi)
