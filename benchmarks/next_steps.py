"""The advice that follows a finding, over five draws of birds and of maize: `python -m benchmarks.next_steps DATA
[PART]`.

The part `labels` needs cleanlab, which the product does not use.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks import picture_sets
from benchmarks.picture_sets import SETS, Folder
from lacim_core.analysis.advice import Advice
from lacim_core.data.samples import Samples
from lacim_core.networks import backbones
from lacim_core.shortcuts import tags
from lacim_core.shortcuts.origins import ContextOptions

DRAWS, LABELLED, TAGS = 5, 50, 6
SIZES = {"Waterbirds": (500, 1000), "maize": (164, 164)}  # of the training set and of the pool
Figures = dict[str, float]


def drawn(data: Path, name: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A training set with the test, and a pool."""
    rows, (size, pool) = SETS[name].rows(data, seed), SIZES[name]
    rows = rows.assign(exception=picture_sets.exceptions(rows))
    train = rows[rows["split"] == "train"].sample(size + pool, random_state=seed)
    return pd.concat([train[:size], rows[rows["split"] == "test"]]), train[size:]


def advised(rows: pd.DataFrame) -> tuple[Folder, Advice]:
    folder = Folder.of(rows)
    return folder, Advice(folder.survey, folder.survey.outcome(ContextOptions(anchor="learned")))


def pool(data: Path, name: str, seed: int) -> Figures:
    """How many exceptions each way of choosing finds, and what labelling its choice adds to the worst group."""

    def worst(folder: Folder, advice: Advice) -> np.ndarray:
        return 100 * np.array([folder.scores(own.head)[0] for own in (advice.cures.plain, advice.best)])

    rows, others = drawn(data, name, seed)
    folder, advice = advised(rows)
    paths, before, found = list(map(Path, others["path"])), worst(folder, advice), Figures()
    plain = Advice(folder.survey, folder.survey.outcome(ContextOptions(anchor="learned", dismiss="surroundings")))
    ways = {way: [row["file"] for row in own.pool(paths)[0]] for way, own in (("ours", advice), ("least sure", plain))}
    for way, order in (ways | {"random": list(others["path"])}).items():
        chosen = others[others["path"].isin(order[:LABELLED])]
        gains = worst(*advised(pd.concat([chosen, rows]))) - before
        found |= {
            f"{way}: exceptions": chosen["exception"].sum(),
            f"{way}: plain gains": gains[0],
            f"{way}: cured gains": gains[1],
        }
    return found


def labels(data: Path, name: str, seed: int) -> Figures:
    """Each flags as many pictures as there are flips."""
    from cleanlab.rank import get_label_quality_scores

    rows = picture_sets.with_wrong_labels(pd.concat(drawn(data, name, seed)[::-1]), seed)
    folder, advice = advised(rows)
    truth, inventory = folder.train, folder.survey.pixels.inventory
    assert inventory is not None
    is_flip = truth["label"] != truth["true"]
    chances = advice.cures.plain.head.left_out.softmax(1).double().numpy()
    theirs = truth.index[get_label_quality_scores(folder.survey.y.numpy(), chances).argsort()]
    ours = [str(inventory.paths[inventory.by_code[own["code"]]]) for own in advice.check()]
    found = {"flips": is_flip.sum(), "true exceptions": (truth["exception"] & ~is_flip).sum()}
    for way, order in {"ours": ours, "cleanlab": theirs}.items():
        flagged = truth.index.isin(order[: is_flip.sum()])
        found[f"{way}: % that are flips"] = 100 * is_flip[flagged].sum() / is_flip.sum()
        found[f"{way}: true exceptions flagged"] = (truth["exception"] & ~is_flip)[flagged].sum()
    return found


def weights(data: Path, name: str, seed: int) -> Figures:
    """The worst group of a ResNet-18 whose last stage is fine-tuned at 96 px, with a sampler and without."""
    import timm

    folder, advice = advised(pd.concat(drawn(data, name, seed)[::-1]))
    backbone, train, test = backbones.load("resnet18"), folder.survey.rows, folder.survey.pixels.test

    def early(x: Tensor) -> Tensor:
        x = (functional.interpolate(x, 96, mode="bilinear", antialias=True) - backbone.mean) / backbone.spread
        return nn.Sequential(*list(backbone.network.children())[:7])(x)

    x, tested, found = train.mapped(early)[0], test.mapped(early)[0], Figures()
    for way, weight in {"without": torch.ones(len(x)), "with": advice.weights()}.items():
        torch.manual_seed(seed)
        last = timm.create_model("resnet18").layer4
        last.load_state_dict(backbone.network.layer4.state_dict())
        network = nn.Sequential(last, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 2))
        optimiser = torch.optim.AdamW(
            [{"params": last.parameters(), "lr": 2e-4}, {"params": network[3].parameters()}], 5e-3, fused=True
        )
        for rows in torch.multinomial(weight, 40 * 32, True).split(32):
            optimiser.zero_grad()
            functional.cross_entropy(network(x[rows]), train.y[rows]).backward()
            optimiser.step()
        hits = network.eval().requires_grad_(False)(tested).argmax(1) == test.y
        found[f"worst group {way}"] = (
            100 * folder.truth(test).assign(hit=hits.numpy()).groupby(["label", "context"])["hit"].mean().min()
        )
    return found


def tagged(data: Path, name: str, seed: int) -> Figures:
    """With no test set of its own, as class folders are, and six tags of each group. The balanced test scores it."""
    rows = SETS[name].rows(data, seed)
    train = rows[rows["split"] == "train"]
    tester, folder = Folder.of(rows), Folder.of(train.sample(min(len(train), 1500), random_state=0).assign(split=""))
    survey, inventory = folder.survey, folder.survey.pixels.inventory
    assert inventory is not None and survey.cures is not None
    everything = Samples.join([survey.rows, survey.pixels.test])
    truth = folder.truth(everything).assign(code=[file.code for file in inventory.of(everything)])
    chosen = truth.sample(frac=1, random_state=seed).groupby(["label", "context"]).head(TAGS)
    option = tags.as_text({context: set(own["code"]) for context, own in chosen.groupby("context")})
    found = Figures()
    for way, options in {"plain": None, "tagged": ContextOptions(tags=option)}.items():
        cured = survey.outcome(options).cured
        assert cured is not None
        worst, mean = tester.scores(cured.head, survey.cures)
        found |= {f"{way}: worst group": 100 * worst, f"{way}: mean": 100 * mean}
    return found


def lines(part: Callable[[Path, str, int], Figures], data: Path) -> Iterator[str]:
    for name in SIZES:
        runs = [part(data, name, seed) for seed in range(DRAWS)]
        yield f"{part.__name__}, {name}. " + "; ".join(
            f"{key} {fmean(own[key] for own in runs):.1f}" for key in runs[0]
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (pool, labels, weights, tagged)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    arguments = parser.parse_args()
    for chosen in arguments.parts or parts:
        for line in lines(parts[chosen], arguments.data):
            print(line, flush=True)
