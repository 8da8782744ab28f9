"""What a model is, in a few facts, and the one measure by which two are compared."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from lacim_core.analysis.metrics import balanced
from lacim_core.models import naming
from lacim_core.models.plan import Plan
from lacim_core.system.paths import runs_folder
from lacim_core.system.storage import MODEL_FILE
from ui.shell import data, locations


def measured(plan: Plan, summary: dict[str, Any]) -> dict[str, Any]:
    return balanced(summary) if plan.by_balance and "balanced_accuracy" in summary else summary


def test_score(plan: Plan, result: Mapping[str, Any]) -> str:
    score = measured(plan, result["test"])
    return (
        f"R² {score['r2']:.2f}" if "r2" in score else f"{score['accuracy']:.1%}{' balanced' if plan.by_balance else ''}"
    )


def facts(plan: Plan) -> dict[str, str]:
    title = locations.title_of(plan) or plan.source.title
    steps = f"{plan.method_options.steps:,}"
    return {"Data": title, "Priors": naming.describe_priors(plan), "Steps": steps, "Seed": str(plan.recipe.seed)}


def origin(name: str, plan: Plan) -> str:
    if (folder := data.folder_of(name)).parent != runs_folder():
        return "Pretrained: it comes with the app."
    on = f" on {title}" if (title := locations.title_of(plan)) else ""
    return f"Yours, trained{on} at {datetime.fromtimestamp((folder / MODEL_FILE).stat().st_mtime):%H:%M on %d %b}."


def budgets_differ(first: Plan, second: Plan) -> str:
    """In words, or "". The linear model is fitted exactly, and has no budget of steps."""
    stepped = "linear" not in (first.recipe.method, second.recipe.method)
    names = ("steps", "batch_size", "network") if stepped else ("network",)
    pairs = {name: (first.recipe.options[name], second.recipe.options[name]) for name in names}
    return ", ".join(f"{name.replace('_', ' ')} {a} against {b}" for name, (a, b) in pairs.items() if a != b)
