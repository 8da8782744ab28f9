"""What one folder is enough for: `python -m benchmarks.one_folder DATA [CASE ...]`.

DATA holds waterbirds/told.csv, pacs/style-told.csv and domains.csv, ham10000/mel-nv.csv and oxford-iiit-pet. Each case
becomes a manifest with no environments. Its contexts only score the test, unless the column says "told".
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
import torch
from PIL import ImageDraw

from lacim_core.config.recipe import Recipe
from lacim_core.domains.photos import oxford
from lacim_core.models.plan import Plan
from lacim_core.readers.images import read_image
from lacim_core.system.devices import CPU
from lacim_core.system.paths import home
from lacim_core.training.loop import Trainer

SEEDS = (0, 1, 2)
COLUMNS = {"linear": ("linear", {}), "linear, same k": ("linear", {"anchor": "learned"}), "default": ("", {})}


def table(path: Path) -> pd.DataFrame:
    rows = pd.read_csv(path)
    return rows.assign(path=[str((path.parent / name).resolve()) for name in rows["path"]])


def birds(data: Path, choose: Callable[[pd.DataFrame], pd.DataFrame] = lambda rows: rows) -> pd.DataFrame:
    rows = table(data / "waterbirds/told.csv")
    return pd.concat([choose(rows[rows["split"] == "train"]), rows[rows["split"] == "test"]])


def evened(rows: pd.DataFrame) -> pd.DataFrame:
    """Each class has each context equally often."""
    fewest = rows.groupby(["label", "context"]).size().groupby("label").min()
    return pd.concat(own.head(fewest[label]) for (label, _), own in rows.groupby(["label", "context"]))


def style(data: Path) -> pd.DataFrame:
    rows = table(data / "pacs/style-told.csv")
    return rows.assign(split=np.where(rows["environment"] == "test", "test", "train"))


def halved(rows: pd.DataFrame) -> pd.DataFrame:
    """Within each class and context, three in ten are the test."""
    return rows.assign(split=np.where(rows.groupby(["label", "context"]).cumcount() % 10 < 3, "test", "train"))


def pets(data: Path) -> pd.DataFrame:
    listed = [(pet, split) for split in ("trainval", "test") for pet in oxford.listed(oxford.locate(data), split)]
    rows = [(str(pet.photo.resolve()), "cd"[pet.species], "any", split.removesuffix("val")) for pet, split in listed]
    return pd.DataFrame(rows, columns=["path", "label", "context", "split"])


def inked(data: Path) -> pd.DataFrame:
    """A pen's cross on the lesion itself, in 95% of one class and 5% of the other. The test has it in half of each."""
    rows = table(data / "ham10000/mel-nv.csv").drop_duplicates("subject")
    rows, rng = (
        rows[~rows["environment"].str.contains("molemax")].sample(frac=1, random_state=0),
        np.random.default_rng(0),
    )
    test = np.arange(len(rows)) % 5 < 2
    crossed = rng.random(len(rows)) < np.where(test, 0.5, np.where(rows["label"] == "mel", 0.95, 0.05))
    (folder := home() / "benchmarks/inked").mkdir(parents=True, exist_ok=True)
    paths = list(rows["path"])
    for index in np.flatnonzero(crossed):
        draw = ImageDraw.Draw(picture := read_image(paths[index]))
        x, y = np.array(picture.size) / 2 + rng.integers(-10, 10, 2)
        draw.line([x - 12, y, x + 12, y, x, y, x, y - 12, x, y + 12], (77, 26, 140), 3)
        paths[index] = str(folder / f"{index}.png")
        picture.save(paths[index])
    return rows.assign(path=paths, context=np.where(crossed, "ink", "clean"), split=np.where(test, "test", "train"))


CASES: dict[str, Callable[[Path], pd.DataFrame]] = {
    "birds": birds,
    "700 birds, first draw": lambda data: birds(data, lambda rows: rows.sample(700, random_state=0)),
    "700 birds, second draw": lambda data: birds(data, lambda rows: rows.sample(700, random_state=1)),
    "style": style,
    "balanced birds": lambda data: birds(data, evened),
    "balanced PACS": lambda data: halved(table(data / "pacs/domains.csv").rename(columns={"environment": "context"})),
    "pets": pets,
    "ink": inked,
}


def scores(rows: pd.DataFrame, told: bool, method: str, options: dict[str, str]) -> tuple[float, float]:
    """The worst group's accuracy and the groups' mean, each over the seeds."""
    (path := home() / f"benchmarks/{'told' if told else 'plain'}.csv").parent.mkdir(parents=True, exist_ok=True)
    rows[["path", "label", "split", *(["context"] if told else [])]].to_csv(path, index=False)
    dataset, found = Plan.of(Recipe("images", data=path)).dataset(), []
    assert dataset.inventory is not None
    test = rows.set_index("path").loc[[str(dataset.inventory.paths[key].resolve()) for key in dataset.test.x.tolist()]]
    for seed in SEEDS[:1] if method == "linear" else SEEDS:  # It is solved exactly.
        trainer = Trainer(Plan.of(Recipe("images", method, seed, options, path)), dataset, CPU)
        while not (trainer.done or trainer.method.solved):
            trainer.advance()
        hits = trainer.model().logits(trainer.dataset.test.x).argmax(1) == dataset.test.y
        groups = test.assign(hit=hits.numpy()).groupby(["label", "context"])["hit"].mean()
        found.append((groups.min(), groups.mean()))
    return fmean(worst for worst, _ in found), fmean(mean for _, mean in found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for case in arguments.cases or CASES:
        rows, columns = CASES[case](arguments.data), {name: (False, *own) for name, own in COLUMNS.items()}
        columns |= {"told": (True, "", {})} if "balanced" not in case and case != "pets" else {}
        columns |= {f"confirm={id}": (False, "", {"confirm": id}) for id in ("whole1",) if case == "ink"}
        said = ("{}: {:.1%} worst, {:.1%} mean".format(name, *scores(rows, *own)) for name, own in columns.items())
        print(f"{case}. {'; '.join(said)}", flush=True)
