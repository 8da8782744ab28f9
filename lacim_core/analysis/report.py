"""A result in words: the command line's summary and a model's card."""

from typing import Any

from lacim_core.analysis.metrics import worst_group
from lacim_core.methods.base import SELECTION_RULES
from lacim_core.model import Model


def with_interval(score: dict[str, Any]) -> str:
    low, high = score["interval"]
    return f"{score['accuracy']:.1%} ({low:.1%} to {high:.1%})"


def result_rows(result: dict[str, Any]) -> list[tuple[str, str]]:
    test, latents, interventions = result["test"], result["latents"], result["interventions"]
    worst = worst_group(test)
    rows = [
        ("Checkpoint", SELECTION_RULES[result["selection"]]),
        ("Validation accuracy", with_interval(result["validation"])),
        ("Test accuracy", with_interval(test)),
        ("Worst test group", f"{with_interval(worst)}: {worst['label']} in {worst['context']}"),
        ("Majority class", f"{test['majority_accuracy']:.1%}"),
        ("Answers flipped by the context", f"{interventions['flip_rate']:.1%}"),
    ]
    if search := result.get("search"):
        rows += [
            (f"Search, {search['count']} test subjects", with_interval(search)),
            ("Encoder, the same subjects", with_interval(search["encoder"])),
            ("Swaps that take the donor's context", f"{interventions['swap_takes_context']:.1%}"),
            ("Context read from S, from Z", f"{latents['context_from_s']:.1%}, {latents['context_from_z']:.1%}"),
        ]
    return rows


def model_card(model: Model) -> str:
    recipe, method = model.recipe, model.method
    lines = [
        f"# {method.title} on {model.source.title.lower()}",
        "",
        f"`{recipe.method}`, seed {recipe.seed}. {method.summary}",
        "",
        f"It tells {' from '.join(model.spec.classes)} in images of {' × '.join(map(str, model.spec.shape[1:]))} pixels."
        " It is for research and teaching, and gives a confident answer even to images unlike its training data.",
        "",
        f"Trained on {model.source.credit}.",
        "",
        "## Result",
        "",
        "One seed, with 95% intervals. Test data played no part in training or in choosing the checkpoint.",
        "",
        "| Measure | Value |",
        "| --- | --- |",
        *(f"| {name} | {value} |" for name, value in result_rows(model.result)),
        "",
        "## Recipe",
        "",
        "Train it again with `lacim train --recipe model.json --out FOLDER`.",
        "",
        "| Option | Value |",
        "| --- | --- |",
        *(f"| `{name}` | {value} |" for name, value in recipe.options.items()),
    ]
    return "\n".join(lines) + "\n"
