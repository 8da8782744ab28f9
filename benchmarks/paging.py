"""Paging through a scan of 256³ voxels under two maps. Target: under 50 ms a slice, and nothing sent to the server.

The baseline is the wait for one frame with nothing to draw.
"""

import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np

from benchmarks.browser import opened, served, settle
from lacim_core.domains.brains.registration import template

_TIMED = """async (canvas, page) => {
    const times = [];
    for (let turn = 0; turn < 40; turn++) {
        const started = performance.now();
        if (page) canvas.dispatchEvent(new WheelEvent('wheel', {deltaY: turn < 20 ? 1 : -1}));
        await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
        times.push(performance.now() - started);
    }
    return times.sort((a, b) => a - b)[20];
}"""


def main() -> int:
    with tempfile.TemporaryDirectory() as home, served(Path(home)) as address, opened(height=1200) as page:
        nib.save(
            nib.Nifti1Image(template.at_side(template.tissue("t1"), 256), template.affine(256)), Path(home, "t1.nii")
        )
        sent: list[object] = []
        page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
        page.on("request", lambda request: sent.append(request))
        page.goto(f"{address}/your_scan?dataset=brain-phantom")
        page.locator("input[type=file]").first.set_input_files(Path(home, "t1.nii"))
        page.wait_for_selector(".planes canvas")
        times = []
        for layout in ("Three planes", "One plane"):
            page.get_by_label("Layout").select_option(label=layout)
            settle(page)
            canvas, before = page.locator(".planes canvas").first, len(sent)
            canvas.scroll_into_view_if_needed()
            idle, busy = (canvas.evaluate(_TIMED, paging) for paging in (False, True))
            print(f"{layout}: {busy:.0f} ms a slice, against {idle:.0f} ms idle; {len(sent) - before} messages sent")
            times.append(busy if len(sent) == before else np.inf)
    return 0 if max(times) < 50 else 1


if __name__ == "__main__":
    raise SystemExit(main())
