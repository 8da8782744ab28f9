"""What is measured of a model. A result is plain JSON, and docs/reference.md describes its keys."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

Summary = dict[str, Any]  # of one split: a score, and its parts by class, group and environment


class Result(TypedDict, total=False):
    """Keys that do not apply are left out."""

    dataset: str
    method: str
    title: str
    seed: int
    selection: str
    device: str
    seconds: float
    data_digest: str  # of the user's files and their labels
    validation: Summary
    test: Summary
    test_at_last_step: Summary
    search: Summary
    intervened: Summary
    attributes_only: Summary
    linear_on_voxels: Summary
    latents: dict[str, Any]
    interventions: dict[str, Any]
    shortcut: dict[str, Any]
    forecast: dict[str, Any] | None
    scanners: dict[str, Any]
    saliency: dict[str, float]
    anatomy: dict[str, float]
    augmentation: str
    penalty: float
    notes: list[str]


def fair_test(result: Mapping[str, Any]) -> Summary:
    """The test scores to judge by. Those of a checkpoint that was chosen on the test set flatter it."""
    return result.get("test_at_last_step") or result["test"]


def rules_of(result: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Those that its model found or was given. Most methods look for none."""
    return result.get("shortcut", {}).get("rules", [])


def used_rules(result: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Those that its model was trained to ignore."""
    return [rule for rule in rules_of(result) if rule["used"]]


@dataclass(frozen=True)
class Metric:
    title: str
    path: str  # in a model's result
    percent: bool = True
    needs: str = "test"  # Results without this key leave it out, to keep their tables narrow.


METRICS = {
    "validation_accuracy": Metric("Validation", "validation.accuracy"),
    "test_accuracy": Metric("Test", "test.accuracy"),
    "last_step_accuracy": Metric("Test, last step", "test_at_last_step.accuracy"),
    "worst_group_accuracy": Metric("Worst group", "test.worst_group_accuracy"),
    "balanced_accuracy": Metric("Balanced", "test.balanced_accuracy"),
    "balanced_low": Metric("Balanced, 95% from", "test.balanced_interval.0", needs="anatomy"),
    "balanced_high": Metric("Balanced, 95% to", "test.balanced_interval.1", needs="anatomy"),
    "auroc": Metric("AUROC", "test.auroc", False),
    "attributes_only": Metric("Attributes alone", "attributes_only.balanced_accuracy"),
    "linear_on_voxels": Metric("Linear on the voxels", "linear_on_voxels.balanced_accuracy"),
    "true_region_density": Metric("Density, true region", "anatomy.true_region_density", False),
    "ventricle_density": Metric("Density, ventricles", "anatomy.ventricle_density", False),
    "outside_brain": Metric("Outside the brain", "anatomy.outside_brain"),
    "intervened_accuracy": Metric("Intervened", "intervened.accuracy"),
    "intervened_low": Metric("95% from", "intervened.interval.0"),
    "intervened_high": Metric("95% to", "intervened.interval.1"),
    "on_subject": Metric("Saliency on subject", "saliency.on_subject"),
    "search_accuracy": Metric("Search", "search.accuracy"),
    "flip_rate": Metric("Flips", "interventions.flip_rate"),
    "swap_takes_context": Metric("Swaps obey", "interventions.swap_takes_context"),
    "context_from_s": Metric("Context in S", "latents.context_from_s"),
    "context_from_z": Metric("Context in Z", "latents.context_from_z"),
    "test_r2": Metric("Test R²", "test.r2", False),
    "search_r2": Metric("Search R²", "search.r2", False),
    "mcc_s": Metric("MCC S", "latents.mcc_s", False),
    "mcc_z": Metric("MCC Z", "latents.mcc_z", False),
    "mcc_s_within": Metric("Within S", "latents.mcc_s_within", False),
    "mcc_z_within": Metric("Within Z", "latents.mcc_z_within", False),
    "linear_r2_s_within": Metric("Within S, any rotation", "latents.linear_r2_s_within", False),
    "index_mcc_s": Metric("Index S", "latents.index_mcc_s", False),
    "index_mcc_z": Metric("Index Z", "latents.index_mcc_z", False),
}
