"""This domain's datasets."""

from lacim_core.domains.simulation.simulation import Simulation

RANK, SOURCES = 4, (Simulation,)
