"""Real swaps for two models of one folder: `python -m benchmarks.scene_swaps PLAIN OTHER [--sheet FILE.jpg]`.

It gives each model's flip rate, and the time for one picture's swaps beside the backbone's own share of it. The sheet
has 24 random test pictures, each with one swap, to be looked at.
"""

import argparse
import time
from pathlib import Path
from random import Random
from statistics import median

from PIL import Image, ImageOps

import lacim_core as lacim
from lacim_core.analysis import masks
from lacim_core.analysis.contexts import Contexts
from lacim_core.analysis.metrics import with_interval
from lacim_core.analysis.scenes import Cutout, working
from lacim_core.data.pixels import as_tensor
from lacim_core.models.held_out import own_dataset

_CELL = 170


def sheet(contexts: Contexts) -> Image.Image:
    """A doubtful mask has a red frame."""
    test, page = contexts.dataset.test, Image.new("RGB", (8 * _CELL, 6 * _CELL), "white")
    for place, row in enumerate(Random(0).sample(range(len(test)), 24)):
        subject = contexts.cutout(test, row)
        own = int(test.y[row] if contexts.test is None else contexts.test[row])
        moved = subject.into(contexts.scene(next(side for side in contexts.shown if side != own), place))
        for step, picture in enumerate((subject.picture, moved)):
            framed = ImageOps.expand(picture.resize((_CELL - 8,) * 2), 3, "red" if subject.mask.doubt else "white")
            page.paste(framed, ((place % 4 * 2 + step) * _CELL, place // 4 * _CELL))
    return page


def times(contexts: Contexts, models: list[lacim.Model]) -> tuple[float, float]:
    """The median seconds for a new picture's swaps with both answers, and for the backbone's passes alone."""
    found, test, backbone = [], contexts.dataset.test, models[0].backbone
    assert backbone is not None
    for row in range(7):
        item, started = contexts.original(test, row), time.process_time()
        swaps = contexts.swaps(Cutout.of(item))
        for model in models:
            model.predict(swaps)
        middle = time.process_time()
        masks.patches_of(as_tensor(working(item)))
        for swap in swaps:
            backbone(models[0].prepare(swap).x[None])
        found.append((middle - started, time.process_time() - middle))
    return median(own for own, _ in found), median(own for _, own in found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs=2)
    parser.add_argument("--sheet", type=Path, help="write it, and measure nothing")
    arguments = parser.parse_args()
    models = [lacim.load(name) for name in arguments.models]
    contexts = Contexts.of(models, own_dataset(models[1]))

    if arguments.sheet:
        sheet(contexts).save(arguments.sheet)
    else:
        print("A picture's swaps take {:.2f} s, and the backbone alone {:.2f} s".format(*times(contexts, models)))
        for model, flips in zip(models, contexts.flips(models), strict=True):
            print(f"{model.plan.title} flips {with_interval(contexts.flip_rate(flips))}")
