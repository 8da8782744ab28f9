"""The public sets of pictures that benchmarks share, each as a table of path, label, context and split."""

import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ImageDraw
from torch import Tensor

from lacim_core.analysis.survey import Survey
from lacim_core.config.recipe import Recipe
from lacim_core.data.samples import Samples
from lacim_core.domains.photos import oxford
from lacim_core.models.plan import Plan
from lacim_core.readers.images import read_image
from lacim_core.shortcuts.cure import Cures
from lacim_core.shortcuts.heads import Head
from lacim_core.system.paths import home


@dataclass(frozen=True)
class PictureSet:
    rows: Callable[[Path, int], pd.DataFrame]  # from the data's folder and a seed
    shortcut: str = ""  # where it lies, if there is one: "around the subject" or "on the subject"
    drawn: bool = False  # whether its rows depend on the seed


@dataclass(frozen=True, eq=False)
class Folder:
    """A table as the product reads it, with the truth beside its rows."""

    rows: pd.DataFrame
    survey: Survey

    @classmethod
    def of(cls, rows: pd.DataFrame, told: bool = False) -> "Folder":
        columns = [
            "path",
            "label",
            "split",
            *(["context"] if told else []),
            *(["subject"] if "subject" in rows else []),
        ]
        text = rows[columns].to_csv(index=False)
        # One name for each folder of files, so that their decoded pictures are kept.
        path = home() / f"benchmarks/{zlib.crc32(os.fsencode(os.path.commonpath(list(rows['path'])))):08x}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        plan = Plan.of(Recipe("images", data=path))
        return cls(rows.set_index("path"), replace(Survey.of(plan, plan.dataset()), saves_rules=False))

    def truth(self, samples: Samples) -> pd.DataFrame:
        assert self.survey.pixels.inventory is not None
        return self.rows.loc[[str(self.survey.pixels.inventory.paths[key]) for key in samples.x.tolist()]]

    @cached_property
    def train(self) -> pd.DataFrame:
        return self.truth(self.survey.rows)

    @cached_property
    def _test(self) -> Tensor:
        return self.survey.seen(self.survey.pixels.test).x

    def scores(self, head: Head, cures: Cures | None = None) -> tuple[float, float]:
        """The test's worst group, and the mean of its groups. `cures` solved the head, if not this folder's own."""
        test, cures = self.survey.pixels.test, cures or self.survey.cures
        assert cures is not None
        hits = (cures.standardised(self._test) @ head.weight + head.bias).argmax(1) == test.y
        groups = self.truth(test).assign(hit=hits.numpy()).groupby(["label", "context"])["hit"].mean()
        return groups.min(), groups.mean()


def table(path: Path) -> pd.DataFrame:
    rows = pd.read_csv(path)
    rows = rows.assign(path=[str((path.parent / name).resolve()) for name in rows["path"]])
    return rows if "context" in rows else rows.assign(context="any")


def exceptions(rows: pd.DataFrame) -> pd.Series:
    """Training rows in a context that under a third of their class has."""
    train = rows[rows["split"] == "train"]
    shares = train.groupby(["label", "context"])["path"].transform("size") / train.groupby("label")["path"].transform(
        "size"
    )
    is_rare = (shares < 1 / 3) & (train["context"].nunique() == 2)
    return is_rare.reindex(rows.index, fill_value=False)


def with_wrong_labels(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """A tenth of the training rows get another class's label. `true` keeps the right one."""
    rng, (codes, names) = np.random.default_rng(seed), pd.factorize(rows["label"])
    wrong = (rng.random(len(rows)) < 0.1) & (rows["split"] == "train").to_numpy()
    return rows.assign(
        true=rows["label"], label=names[(codes + wrong * rng.integers(1, len(names), len(rows))) % len(names)]
    )


def some(rows: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
    return pd.concat([rows[rows["split"] == "train"].sample(count, random_state=seed), rows[rows["split"] == "test"]])


def birds(data: Path) -> pd.DataFrame:
    return table(data / "waterbirds/told.csv")


def balanced_birds(data: Path, seed: int) -> pd.DataFrame:
    """Each class has each context equally often."""
    rows = birds(data)
    train = rows[rows["split"] == "train"]
    fewest = train.groupby(["label", "context"]).size().groupby("label").min()
    groups = (own.head(fewest[label]) for (label, _), own in train.groupby(["label", "context"]))
    return pd.concat([*groups, rows[rows["split"] == "test"]])


def held_out(rows: pd.DataFrame, environment: str) -> pd.DataFrame:
    return rows.assign(split=np.where(rows["environment"] == environment, "test", "train"))


def balanced_pacs(data: Path, seed: int) -> pd.DataFrame:
    """Within each class and style, three in ten are the test."""
    rows = table(data / "pacs/domains.csv")
    rows = rows.assign(context=rows["environment"])
    return rows.assign(split=np.where(rows.groupby(["label", "context"]).cumcount() % 10 < 3, "test", "train"))


def pets(data: Path, seed: int) -> pd.DataFrame:
    listed = [(pet, split) for split in ("trainval", "test") for pet in oxford.listed(oxford.locate(data), split)]
    rows = [(str(pet.photo.resolve()), "cd"[pet.species], "any", split.removesuffix("val")) for pet, split in listed]
    return pd.DataFrame(rows, columns=["path", "label", "context", "split"])


def inked(data: Path, seed: int) -> pd.DataFrame:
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


def _folder(name: str) -> Callable[[Path, int], pd.DataFrame]:
    def rows(data: Path, seed: int) -> pd.DataFrame:
        told = data / "folders" / name / "told.csv"
        return table(told if told.exists() else told.with_name("plain.csv"))

    return rows


_AROUND, _ON = "around the subject", "on the subject"
SETS = {
    "Waterbirds": PictureSet(lambda data, seed: birds(data), _AROUND),
    "1,500 birds": PictureSet(lambda data, seed: some(birds(data), 1500, seed), _AROUND, drawn=True),
    "PACS's style": PictureSet(lambda data, seed: held_out(table(data / "pacs/style-told.csv"), "test"), _ON),
    "actions": PictureSet(_folder("actions"), _AROUND),
    "maize": PictureSet(_folder("maize"), _AROUND),
    "rulers": PictureSet(_folder("rulers"), _AROUND),
    "ink": PictureSet(inked, _ON),
    **{name: PictureSet(_folder(name)) for name in ("weather", "scenes", "food", "insects")},
    "HAM10000": PictureSet(lambda data, seed: held_out(table(data / "ham10000/mel-nv.csv"), "rosendahl")),
    "pets": PictureSet(pets),
    "balanced birds": PictureSet(balanced_birds),
    "balanced PACS": PictureSet(balanced_pacs),
}
