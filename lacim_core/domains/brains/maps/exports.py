"""Every test scan's answer, map and totals by region, in one zip file."""

import io
import zipfile
from collections import Counter
from collections.abc import Sequence

from lacim_core.analysis import saliency
from lacim_core.domains.brains.maps import files, groups, regions
from lacim_core.domains.brains.scans import OfScans
from lacim_core.models import naming
from lacim_core.models.held_out import own_dataset
from lacim_core.models.model import Model
from lacim_core.system import progress
from lacim_core.system.spreadsheets import Row, as_csv


def all_maps(
    models: Sequence[Model], how: str = "gradient", atlas: regions.Atlas | None = None, titles: Sequence[str] = ()
) -> bytes:
    """Each model answers for what it held out, so a cross-validation's models cover every subject between them."""
    atlas, buffer = atlas or regions.shipped(), io.BytesIO()
    about = ["scan", "label", "model", "held out", "method"]
    answers: list[Row] = [[*about, "answer", "unsure", *(f"p({name})" for name in models[0].spec.classes), "map"]]
    totals: list[Row] = [[*about, "region", "share", "density"]]
    with zipfile.ZipFile(buffer, "w") as archive:
        for model, title in zip(models, titles or _titles(models), strict=True):
            source = model.source
            assert isinstance(source, OfScans)
            test = own_dataset(model).test
            test = groups.one_for_each_subject(test) if source.crossed else test
            for row in progress.counted("Drawing maps", range(len(test)), len(test)):
                scan, label = source.test_scan(test[[row]]), model.spec.classes[test.y[row]]
                values, answer = saliency.explain(model, scan.x, how).values.numpy(), model.predict_prepared([scan])[0]
                name = f"maps/{files.file_name(scan, label, title, how)}.nii.gz"
                if name not in archive.NameToInfo:
                    archive.writestr(name, files.nifti_bytes(values, scan))
                known, unsure = (
                    [scan.name, label, title, _held_out(model), how],
                    "yes" if answer.get("unfamiliar") else "",
                )
                answers.append([*known, answer["label"], unsure, *answer["probabilities"].values(), name])
                totals += [
                    [*known, own.region, float(own.share), float(own.density)] for own in regions.totals(values, atlas)
                ]
        archive.writestr("answers.csv", as_csv(answers))
        archive.writestr("regions.csv", as_csv(totals))
    return buffer.getvalue()


def _held_out(model: Model) -> str:
    return str(model.recipe.options.get("test_fold") or model.recipe.options.get("test_environment", ""))


def _titles(models: Sequence[Model]) -> list[str]:
    """Models of one method that held out the same scans are numbered, so that each keeps its own maps."""
    seen: Counter[tuple[str, str]] = Counter()
    titles = []
    for model in models:
        seen[key := (naming.title(model.plan), _held_out(model))] += 1
        titles.append(naming.title(model.plan) if seen[key] == 1 else f"{naming.title(model.plan)} ({seen[key]})")
    return titles
