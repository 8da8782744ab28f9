"""The parts that pages are built from."""

from lacim_core.moved import OldPaths

_MOVED = {
    "shell": "pages sidebar state identity server notice data draft places=locations",
    "widgets": "charts controls forms pictures text priors_table scatter graph",
    "components": "brush canvas sharing viewer",
    "panels": (
        "activities answers audits batch=album brain challenge classes cohort_audit picture_audit prior_curve progress "
        "scene_swap swaps sweeps"
    ),
}
OldPaths(__name__, _MOVED).install()
