"""Registration, training and saliency times: `python -m benchmarks.brains NATIVE_SCANS [OVERLAYS]`.

Each scan's overlay is saved in the folder OVERLAYS, to be checked by eye.
"""

import sys
import time
from pathlib import Path

import lacim_core as lacim
from lacim_core.analysis import saliency
from lacim_core.domains.brains.maps import planes
from lacim_core.domains.brains.registration.registration import register_file
from lacim_core.system.machine import reuse_freed_memory


def main(scans: str, overlays: str = "") -> None:
    for path in sorted(Path(scans).iterdir()):
        if path.suffix not in (".txt", ".img"):
            started, found = time.perf_counter(), register_file(path)
            print(
                f"{path.name}: {time.perf_counter() - started:.1f} s, quality {found.quality:.2f}",
                *found.flags,
                sep="; ",
            )
            if overlays:
                planes.with_outline(found.values / 255).save(Path(overlays, f"{path.name}.png"))
    reuse_freed_memory()
    for method in ("erm", "lacim-anchored"):
        started, model = time.perf_counter(), lacim.train(lacim.Recipe("brain-phantom", method), device="cpu")
        trained, (first, second) = time.perf_counter() - started, model.plan.dataset().test[:2].loaded().x
        saliency.explain(model, first, "gradient")
        started = time.perf_counter()
        saliency.explain(model, second, "gradient")
        print(f"{method}: trained and measured in {trained:.0f} s; a warm map in {time.perf_counter() - started:.3f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
