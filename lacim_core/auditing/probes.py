"""What can be asked only of a classifier that is at hand: its answers to changed pictures, and where it looks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lacim_core.analysis import masks, saliency
from lacim_core.analysis.pictures import overlay
from lacim_core.analysis.scenes import emptied
from lacim_core.auditing.classifiers import Classifier
from lacim_core.auditing.report import Gallery, Report
from lacim_core.auditing.scores import Scored
from lacim_core.data.statistics import wilson
from lacim_core.domains.photos.library import Library, pictures_at
from lacim_core.errors import InputError
from lacim_core.readers.listing import folded
from lacim_core.system import progress

_AT_ONCE, _MASK_SIDE = 16, 224
_CHANGED, _MAPPED = 96, 4  # pictures


def grey(x: Tensor) -> Tensor:
    from torchvision.transforms.functional import rgb_to_grayscale

    return rgb_to_grayscale(x, 3).contiguous()


def blur(x: Tensor) -> Tensor:
    from torchvision.transforms.functional import gaussian_blur

    spread = max(x.shape[-1] / 80, 0.8)
    return gaussian_blur(x, [2 * round(2 * spread) + 1] * 2, [spread] * 2)


def new_scene(x: Tensor) -> Tensor:
    """Each subject in the next picture's surroundings."""
    cut = [masks.propose(own, largest=_MASK_SIDE).values for own in x]
    return torch.stack(list(map(emptied, x, cut))).roll(-1, 0).lerp(x, torch.stack(cut)[:, None])


def masked_border(x: Tensor) -> Tensor:
    inner, changed = slice(x.shape[-1] // 8, -(x.shape[-1] // 8)), torch.full_like(x, 0.5)
    changed[..., inner, inner] = x[..., inner, inner]
    return changed


CHANGES: dict[str, Callable[[Tensor], Tensor]] = {
    "grey": grey,
    "blur": blur,
    "new scene": new_scene,
    "masked border": masked_border,
}


@torch.no_grad()
def answers_to(classifier: Classifier, x: Tensor) -> Tensor:
    return torch.cat([classifier.scores(part).argmax(1) for part in x.split(_AT_ONCE)])


def answers_of(classifier: Classifier, library: Library, rows: list[int]) -> dict[int, str]:
    """By the picture's row, and in the data's own spelling."""
    labels = {folded(file.label): file.label for file in library.files}
    if not labels.keys() & set(map(folded, classifier.classes)):
        raise InputError(
            f"{classifier.name} knows {', '.join(classifier.classes[:5])}, and the pictures' classes are "
            f"{', '.join(sorted(labels.values())[:5])}"
        )
    batches = [rows[start : start + 64] for start in range(0, len(rows), 64)]
    answers = {}
    for batch in progress.counted("Asking the classifier", batches, len(batches)):
        x = pictures_at([library.files[row] for row in batch], classifier.side, classifier.crop)
        for row, index in zip(batch, answers_to(classifier, x).tolist(), strict=True):
            answers[row] = labels.get(folded(classifier.classes[index]), classifier.classes[index])
    return answers


def survival(classifier: Classifier, x: Tensor, before: Tensor) -> tuple[list[dict[str, Any]], dict[str, Tensor]]:
    """For each change, the share of the (N,) answers that stay; and a picture that lost its own, before and after."""
    rows, examples = [], {}
    for name, change in progress.counted("Changing pictures", CHANGES.items(), len(CHANGES)):
        changed = change(x)
        kept = answers_to(classifier, changed) == before
        share, first = float(kept.float().mean()), int(kept.long().argmin())
        rows.append({"change": name, "survives": share, "interval": wilson(share, len(x)), "count": len(x)})
        examples[name] = torch.stack([x[first], changed[first]])
    return rows, examples


def maps(classifier: Classifier, x: Tensor, answers: Tensor) -> tuple[str, list[Tensor]]:
    """The saliency method's name, and each picture under the map of its answer."""
    how = "smoothgrad" if classifier.differentiable else "occlusion"
    explainer, scores = saliency.EXPLAINERS[how], classifier.differentiable or classifier.scores

    def lead(answer: int, images: Tensor) -> Tensor:
        outputs = scores(images)
        return outputs[:, answer] - outputs.index_fill(1, torch.tensor([answer]), -torch.inf).amax(1)

    shown = []
    for image, answer in progress.counted("Drawing saliency maps", zip(x, answers.tolist(), strict=True), len(x)):
        with torch.enable_grad():
            values = explainer.function(partial(lead, answer), image)
        shown.append(overlay(image, saliency.Explanation(values.detach(), explainer.signed, "")))
    return how, shown


def probed(report: Report, classifier: Classifier, scored: Scored) -> Report:
    """With the changed pictures, and the maps of a few mistakes."""
    files, names = scored.files, [folded(name) for name in classifier.classes]

    def shown(indices: Sequence[int]) -> tuple[Tensor, Tensor]:
        answers = torch.tensor([names.index(folded(scored.said[index])) for index in indices])
        return pictures_at([files[index] for index in indices], classifier.side, classifier.crop), answers

    order = np.random.default_rng(0).permutation(len(files)).tolist()
    changes, examples = survival(classifier, *shown(order[:_CHANGED]))
    worst = {name for found in report.found["slices"][:1] for name in found["files"]}
    telling = sorted(order, key=lambda index: (not scored.wrong[index], files[index].name not in worst))[:_MAPPED]
    x, answers = shown(telling)
    how, overlays = maps(classifier, x, answers)
    captions = [text for index in telling for text in (files[index].label, f"why {scored.caption(index)}")]
    return replace(
        report,
        found=report.found | {"changes": changes, "saliency": how},
        changed={name: Gallery(list(pair), ["as it is", name]) for name, pair in examples.items()},
        maps=Gallery([image for pair in zip(x, overlays, strict=True) for image in pair], captions),
    )
