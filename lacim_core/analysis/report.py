"""A result in words: the command line's summary and a model's card."""

from typing import Any

from lacim_core.analysis.metrics import balanced, worst_group
from lacim_core.methods.base import SELECTION_RULES
from lacim_core.model import Model


def in_words(score: dict[str, Any]) -> str:
    """An accuracy with its interval, or an R²."""
    if "r2" in score:
        return f"R² {score['r2']:.2f}"
    low, high = score["interval"]
    return f"{score['accuracy']:.1%} ({low:.1%} to {high:.1%})"


def shortcut_in_words(result: dict[str, Any]) -> str:
    """What comparing the environments revealed, for the methods that look; otherwise nothing."""
    if (shortcut := result.get("shortcut")) is None:
        return ""
    if (view := shortcut["view"]) is None:
        found = "None: no weak view relates to the label differently from one environment to another."
    else:
        p = shortcut["p_values"][view]
        sure = "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
        found = f"The {view} view: its relation to the label differs between the environments ({sure})."
    if shortcut["anchor"] == "recorded":
        return f"{found} Training used the recorded context."
    return f"{found} Training used {'no context' if view is None else 'that view, and no context labels'}."


def result_rows(result: dict[str, Any]) -> list[tuple[str, str]]:
    test, latents, interventions = result["test"], result.get("latents", {}), result.get("interventions", {})
    rows = [
        ("Checkpoint", SELECTION_RULES[result["selection"]]),
        ("Validation", in_words(result["validation"])),
        ("Test", in_words(test)),
    ]
    if "test_at_last_step" in result:
        rows.append(("Test without the oracle", in_words(result["test_at_last_step"])))
    if "groups" in test:
        worst = worst_group(test)
        rows.append(("Worst test group", f"{in_words(worst)}: {worst['label']}, {worst['context']}"))
        rows.append(("Majority class", f"{test['majority_accuracy']:.1%}"))
    if seen := result.get("anatomy"):
        rows.append(("Balanced accuracy", in_words(balanced(test))))
        rows.append(("Balanced, from attributes alone", in_words(balanced(result["attributes_only"]))))
        places = {"in the true region": seen.get("true_region_density"), "at the ventricles": seen["ventricle_density"]}
        rows += [
            (f"Gradient {at}", f"{times:.1f} times the rest of the brain") for at, times in places.items() if times
        ]
        rows.append(("Gradient outside the brain", f"{seen['outside_brain']:.0%}"))
    if "intervened" in result:
        rows.append((f"Intervened set, {result['intervened']['count']} images", in_words(result["intervened"])))
    if search := result.get("search"):
        rows.append((f"Search, {search['count']} test subjects", in_words(search)))
        rows.append(("Encoder, the same subjects", in_words(search["encoder"])))
    shares = {
        "Answers flipped by the context": interventions.get("flip_rate"),
        "Swaps that take the donor's context": interventions.get("swap_takes_context"),
        "Context read from S": latents.get("context_from_s"),
        "Context read from Z": latents.get("context_from_z"),
    }
    rows += [(name, f"{share:.1%}") for name, share in shares.items() if share is not None]
    if seen := result.get("saliency"):
        rows.append(("Gradient on the subject", f"{seen['on_subject']:.0%}, on {seen['subject_area']:.0%} of the area"))
    for space in "sz" if "mcc_s" in latents else "":
        pooled, within, index = (latents[key] for key in (f"mcc_{space}", f"mcc_{space}_within", f"index_mcc_{space}"))
        rows.append((f"MCC of {space.upper()}", f"{pooled:.2f} pooled (index alone: {index:.2f}), {within:.2f} within"))
    if found := shortcut_in_words(result):
        rows.append(("Shortcut found", found))
    if "augmentation" in result:
        rows.append(("Augmentation chosen", result["augmentation"]))
    return rows + [("Note", note) for note in result.get("notes", ())]


def model_card(model: Model) -> str:
    recipe, method, spec = model.recipe, model.method, model.spec
    task = f"one of {', '.join(spec.classes)}" if spec.classes else " and ".join(spec.targets)
    lines = [
        f"# {method.title}: {model.source.title.lower()}",
        "",
        f"`{recipe.method}`, seed {recipe.seed}. {method.summary}",
        "",
        f"It predicts {task} from {' × '.join(map(str, spec.shape))} values. It is for research and teaching, "
        + (
            "and warns of most inputs that are unlike its training data."
            if model.familiar
            else "and answers confidently even when an input is unlike its training data."
        ),
        "",
        f"Trained on {model.source.credit}."
        + (f" It is only a head, and needs timm's `{recipe.options['network']}` weights." if spec.features else ""),
        "",
        "## Result",
        "",
        "One seed. Ranges are 95% intervals.",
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
