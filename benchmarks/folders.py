"""Write the digits of each shortcut as folders of pictures, with a sweep that trains on them as on a user's own.

`python -m benchmarks.folders OUT`, then `lacim sweep OUT/folders.toml`.
"""

import sys
from pathlib import Path

import torch

from lacim_core.analysis.pictures import to_image
from lacim_core.config.recipe import Recipe
from lacim_core.models.plan import Plan

SHORTCUTS = ("blur", "size", "texture", "corner", "tag", "colour+texture")
GRID = """
[[grid]]
name = "{name}"
methods = {methods}
data = "{folder}"
"""


def write(folder: Path, shortcut: str, agreement: str) -> None:
    """environment/class/file. Each test digit is in one context, drawn at an agreement of 0.1."""
    first, _, second = shortcut.partition("+")
    options = {"shortcut": first, "second_shortcut": second or "none", "agreement": agreement}
    dataset = Plan.of(Recipe("digits", "erm", 0, options)).dataset()
    weights = dataset.test.weight.view(-1, len(dataset.spec.contexts))
    drawn = torch.multinomial(weights, 1, generator=torch.Generator().manual_seed(0))[:, 0]
    for rows in (dataset.train, dataset.test[torch.arange(len(drawn)) * weights.shape[1] + drawn]):
        for x, y, environment, subject in zip(rows.x, rows.y, rows.environment, rows.subject, strict=True):
            path = folder / ("A", "B", "test")[environment] / dataset.spec.classes[y] / f"{int(subject)}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            to_image(x).save(path)


def main(out: Path) -> None:
    sweep = 'title = "Digits as folders"\ndatasets = "images"\nseeds = [0, 1, 2]\noptions = { network = "compact" }\n'
    for shortcut in SHORTCUTS:
        write(out / shortcut, shortcut, "0.99,0.95")
        write(out / f"{shortcut}-ceiling", shortcut, "0.5,0.5")
        sweep += GRID.format(name=shortcut, methods=["lacim-d", "erm"], folder=shortcut)
        sweep += 'options = { anchor = "learned" }\n'
        sweep += GRID.format(name=f"{shortcut}, ceiling", methods=["erm"], folder=f"{shortcut}-ceiling")
    (out / "folders.toml").write_text(sweep, "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
