"""Guess names for a rule's contexts from a fixed list: places, light, styles, faults of a camera, marks and looks."""

import torch
from torch import Tensor

from lacim_core.analysis.shortcut import typical
from lacim_core.analysis.survey import Survey
from lacim_core.networks import words
from lacim_core.shortcuts.rules import Rule

_LOOKED_AT, _CLASSES, _CHOSEN = 10, 4, 3  # pictures of a group; classes; words of a context

WORDS = (
    *("forest", "bamboo", "branches", "leaves", "grass", "a meadow", "flowers", "a garden", "farmland", "soil"),
    *("the sea", "a lake", "a river", "a beach", "underwater", "a boat", "sky", "clouds", "snow", "ice", "mountains"),
    *("rocks", "desert", "sand", "a street", "a city", "buildings", "cars", "a fence", "a cage", "a brick wall"),
    *("a room", "outdoors", "a kitchen", "a sofa", "a bed", "a blanket", "a carpet", "a wooden floor", "tiles"),
    *("a table", "a window", "a shop", "an office", "a factory", "a laboratory", "a hospital", "a stage", "a stadium"),
    *("a white background", "a black background", "a plain background", "a cluttered background", "a pattern"),
    *("night", "daylight", "sunset", "fog", "rain", "shadows", "flash", "glare", "darkness", "bright light"),
    *("a photograph", "a painting", "a sketch", "a cartoon", "clip art", "a 3D render", "a toy", "a statue"),
    *("an old photograph", "a screenshot", "a scanned page", "an X-ray", "a microscope slide", "an aerial view"),
    *("black and white", "vivid colours", "pale colours", "sepia", "red", "pink", "orange", "yellow", "green"),
    *("blue", "purple", "brown", "grey", "white", "black", "blur", "sharp detail", "grain", "pixels", "stripes"),
    *("a close-up", "something far away", "something upside down", "a side view", "a front view", "dots", "a grid"),
    *("text", "a watermark", "a logo", "numbers", "a frame", "a dark border", "a circle", "a square", "a cross"),
    *("an arrow", "ink marks", "a ruler", "a sticker", "tubes and wires", "bubbles", "hair", "skin", "a hand"),
    *("a person", "a crowd", "a man", "a woman", "a child", "an old person", "a beard", "glasses", "a hat", "a smile"),
    *("a collar and lead", "something flying", "something swimming", "something lying down", "something standing"),
)


def guessed(survey: Survey, rule: Rule) -> list[list[str]]:
    """For each context, the words that tell it from the others within the classes. They suit everyday pictures only."""
    phrases, leans = words.of_phrases([f"of {word}" for word in WORDS]), dict[int, Tensor]()
    for label in survey.y.bincount().argsort(descending=True)[:_CLASSES]:
        groups = {
            context: typical(rule, (survey.y == label) & (rule.k == context), _LOOKED_AT)
            for context in range(rule.contexts)
        }
        groups = {context: rows for context, rows in groups.items() if len(rows) > 1}
        means = {
            context: words.of_pictures(survey.rows[rows].loaded().x, survey.plan.data).mean(0)
            for context, rows in groups.items()
        }
        for context, mean in means.items() if len(means) > 1 else ():
            lean = min(map(len, groups.values())) ** 0.5 * (mean - torch.stack(list(means.values())).mean(0))
            leans[context] = leans.get(context, 0) + lean
    best = {context: ((phrases - phrases.mean(0)) @ lean).topk(_CHOSEN).indices for context, lean in leans.items()}
    return [[_bare(WORDS[index]) for index in best.get(context, ())] for context in range(rule.contexts)]


def _bare(word: str) -> str:
    return word.removeprefix("a ").removeprefix("an ").removeprefix("the ").removeprefix("something ")
