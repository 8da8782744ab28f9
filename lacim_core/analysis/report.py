"""A result in words: the command line's summary and a model's card."""

from typing import Any

from lacim_core.analysis import sentences
from lacim_core.analysis.metrics import balanced, with_interval, worst_group
from lacim_core.config.options import declared
from lacim_core.data.priors import PriorOptions
from lacim_core.methods.lacim.anchoring import AnchoringOptions
from lacim_core.methods.options import SELECTION_RULES, LatentOptions, Options
from lacim_core.models.model import Model
from lacim_core.models.results import Result, used_rules
from lacim_core.readers.text import readable
from lacim_core.shortcuts.forecast import Forecast
from lacim_core.shortcuts.verdict import Verdict
from lacim_core.system.wording import markdown

_STATUS = {
    "found": "Shortcut found",
    "suspected": "Shortcut suspected",
    "proposed": "Possible shortcut",
    "dismissed": "Fair evidence",
    "none": "No shortcut seen",
    "untestable": "Shortcuts could not be tested for",
}


def shortcut_status(result: Result) -> tuple[str, str]:
    return result["shortcut"]["status"], result["shortcut"]["reason"]


def shortcut_heading(result: Result) -> str:
    return _STATUS[shortcut_status(result)[0]]


def describe_shortcut(result: Result) -> str:
    """What was found and ignored, for the methods that look; otherwise nothing."""
    if (shortcut := result.get("shortcut")) is None:
        return ""
    used = used_rules(result)
    if not shortcut["ignored"]:
        training = "Training ignored nothing."
    elif shortcut["anchor"] == "recorded" and not used:
        training = "Training used the recorded context."
    elif used and all(rule["cure"] == "free" for rule in used):
        training = f"Training leaned on it less, as far as that cost under {sentences.LIMIT}."
    else:
        what = f"{len(used)} rules" if len(used) > 1 else "it"
        training = f"Training ignored {what}{'' if shortcut['anchor'] == 'recorded' else ', with no context labels'}."
    doubted = [rule["standing"] for rule in shortcut["rules"] if rule["basis"] == "tags" and rule["doubt"]]
    return " ".join([sentences.of_finding(shortcut), training, *(f"You gave a context. {own}" for own in doubted)])


def forecast_in_words(forecast: Forecast) -> str:
    usual = f"{with_interval(forecast['usual'])} on data like this"
    if forecast["too_few"]:
        rare = [f"{label} ({context})" for label, context in forecast["too_few"][:4]]
        groups = f"{'groups' if len(rare) > 1 else 'group'} {', '.join(rare)}"
        return f"{usual}. If the {forecast['word']} changes it cannot be known, since too few are in the {groups}"
    changed = with_interval({"accuracy": forecast["balanced_accuracy"], "interval": forecast["interval"]})
    return f"{usual}, and {changed} if the {forecast['word']} changes"


def baselines(result: Result) -> dict[str, dict[str, Any]]:
    """The regressions that were measured beside a model of brains."""
    found = {
        "from attributes alone": result.get("attributes_only"),
        "linear on the voxels": result.get("linear_on_voxels"),
    }
    return {words: summary for words, summary in found.items() if summary}


def crossval_rows(summary: dict[str, Any]) -> list[list[str]]:
    """A heading, then a row for each thing that was held out, the mean and the worst. Each method has a column."""
    methods = summary["methods"].values()
    cells = [{fold["held_out"]: with_interval(balanced(fold)) for fold in method["folds"]} for method in methods]
    names = dict.fromkeys(name for column in sorted(cells, key=len, reverse=True) for name in column)
    rows = [["Held out", *(method["title"] for method in methods)]]
    rows += [[name, *(column.get(name, "") for column in cells)] for name in names]
    for title, key, ends in (("Mean", "mean", "interval"), ("Worst", "worst", "worst_interval")):
        rows.append(
            [title, *(with_interval({"accuracy": m[key], "interval": m[ends]}) if key in m else "" for m in methods)]
        )
    return rows


def result_rows(result: Result) -> list[tuple[str, str]]:
    test, latents, interventions = result["test"], result.get("latents", {}), result.get("interventions", {})
    rows = [
        ("Checkpoint", SELECTION_RULES[result["selection"]]),
        ("Validation", with_interval(result["validation"])),
        ("Test", with_interval(test)),
    ]
    if "test_at_last_step" in result:
        rows.append(("Test without the oracle", with_interval(result["test_at_last_step"])))
    if "auroc" in test:
        rows += [("Balanced accuracy", with_interval(balanced(test))), ("AUROC", f"{test['auroc']:.3f}")]
    cells = [
        (row, place["name"])
        for place in result["validation"].get("environments", ())
        for row in place.get("classes", ())
    ]
    if cells:
        row, name = min(cells, key=lambda cell: cell[0]["accuracy"])
        where = "" if name == "All" else f" in {name}"
        rows.append(("Worst class in validation", f"{with_interval(row)}: {row['label']}{where}, of {row['count']:,}"))
    if "groups" in test:
        worst = worst_group(test)
        rows.append(("Worst test group", f"{with_interval(worst)}: {worst['label']}, {worst['context']}"))
        rows.append(("Majority class", f"{test['majority_accuracy']:.1%}"))
    if seen := result.get("anatomy"):
        rows += [] if "auroc" in test else [("Balanced accuracy", with_interval(balanced(test)))]
        rows += [(f"Balanced, {words}", with_interval(balanced(own))) for words, own in baselines(result).items()]
        places = {"in the true region": seen.get("true_region_density"), "at the ventricles": seen["ventricle_density"]}
        rows += [
            (f"Gradient {at}", f"{times:.1f} times the rest of the brain") for at, times in places.items() if times
        ]
        rows.append(("Gradient outside the brain", f"{seen['outside_brain']:.0%}"))
    if "intervened" in result:
        rows.append((f"Intervened set, {result['intervened']['count']} images", with_interval(result["intervened"])))
    if search := result.get("search"):
        rows.append((f"Search, {search['count']} test inputs", with_interval(search)))
        rows.append(("Encoder, the same inputs", with_interval(search["encoder"])))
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
    if found := describe_shortcut(result):
        rows.append((shortcut_heading(result), found))
    if forecast := result.get("forecast"):
        rows.append(("Forecast", forecast_in_words(forecast)))
    if forecast and "plain" in forecast and "shortcut" in result:
        cured = 1 if used_rules(result) else None
        rows.append(("Verdict", Verdict.of([forecast["plain"], forecast], cured=cured).text))
    if "augmentation" in result:
        rows.append(("Augmentation chosen", result["augmentation"]))
    return rows + [("Note", note) for note in result.get("notes", ())]


def model_card(model: Model) -> str:
    recipe, spec = model.recipe, model.spec
    task = f"one of {', '.join(spec.classes)}" if spec.classes else " and ".join(spec.targets)
    lines = [
        f"# {model.plan.title}: {model.source.title.lower()}",
        "",
        f"`{recipe.method}`, seed {recipe.seed}. {model.plan.summary}",
        "",
        f"It predicts {markdown(task)} from {' × '.join(map(str, spec.shape))} values. "
        + "It is for research and teaching, "
        + (
            "and warns of most inputs that are unlike its training data."
            if model.familiar
            else "and answers confidently even when an input is unlike its training data."
        ),
        "",
        f"Trained on {model.source.credit}."
        + (f" It is only a head, and needs the weights of `{recipe.options['network']}`." if spec.features else ""),
        "",
        "## Use it",
        "",
        "`MODEL` is this folder, or the zip file that it came in.",
        "",
        "```sh",
        f"lacim predict MODEL {'FOLDER_OF_PICTURES' if spec.is_image else 'FILE'} --out answers.csv",
        "```",
        "",
        "## Result",
        "",
        "One seed. Ranges are 95% intervals.",
        "",
        "| Measure | Value |",
        "| --- | --- |",
        *(f"| {name} | {markdown(value)} |" for name, value in result_rows(model.result)),
        "",
        "## Recipe",
        "",
        "Train it again with `lacim train --recipe model.json --out FOLDER`. Any option that is not listed here had "
        "its default, or no effect.",
        "",
        "| Option | Value |",
        "| --- | --- |",
        *(f"| `{name}` | {markdown(readable(str(value)))} |" for name, value in _options_used(model).items()),
    ]
    return "\n".join(lines) + "\n"


def _options_used(model: Model) -> dict[str, Any]:
    plan, values, idle = model.plan, model.recipe.options, set()
    if plan.anchor == "none":
        idle |= declared(AnchoringOptions).keys() - declared(LatentOptions).keys()
    if model.method.solved:
        idle |= declared(Options).keys() - {"network", "features"}
    if values.get("sampling") == "none":
        idle |= declared(PriorOptions).keys()
    if len(model.spec.network_shape) > 1:
        idle |= {"feature_noise", "features"}
    chosen = {name: values[name] for name in ("network", "steps")} | plan.changes()
    return {name: value for name, value in chosen.items() if name not in idle and value != ""}
