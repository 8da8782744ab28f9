"""This domain's datasets."""

from lacim_core.domains.digits.digits import Digits

RANK, SOURCES = 1, (Digits,)
