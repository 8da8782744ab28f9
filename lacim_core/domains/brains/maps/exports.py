"""Every test scan's answer, map and totals by region, in one zip file."""

import io
import zipfile
from collections.abc import Sequence

from lacim_core.analysis import predictions, saliency
from lacim_core.domains.brains.brains import Brains
from lacim_core.domains.brains.maps import brain_report, groups, regions
from lacim_core.models.held_out import own_dataset
from lacim_core.models.model import Model
from lacim_core.system import progress
from lacim_core.system.spreadsheets import Row, as_csv


def all_maps(models: Sequence[Model], how: str = "gradient", atlas: regions.Atlas | None = None) -> bytes:
    """Each model answers for what it held out, so a cross-validation's models cover every subject between them."""
    atlas, buffer = atlas or regions.landmarks(), io.BytesIO()
    about = ["scan", "label", "model", "held out", "method"]
    answers: list[Row] = [[*about, "answer", *(f"p({name})" for name in models[0].spec.classes), "map"]]
    totals: list[Row] = [[*about, "region", "share", "density"]]
    with zipfile.ZipFile(buffer, "w") as archive:
        for model in models:
            source = model.source
            assert isinstance(source, Brains)
            test, options = own_dataset(model).test, model.recipe.options
            test = groups.one_for_each_subject(test) if source.crossed else test
            for row in progress.counted("Drawing maps", range(len(test)), len(test)):
                scan, label = source.test_scan(test[[row]]), model.spec.classes[test.y[row]]
                values, answer = saliency.explain(model, scan.x, how).values.numpy(), model.predict_prepared([scan])[0]
                name = f"maps/{brain_report.file_name(scan, label, model.plan.title, how)}.nii.gz"
                if name not in archive.NameToInfo:
                    archive.writestr(name, brain_report.nifti_bytes(values, scan))
                known = [
                    scan.name,
                    label,
                    model.plan.title,
                    options.get("test_fold") or options.get("test_environment", ""),
                    how,
                ]
                answers.append([*known, predictions.label_of(answer), *answer["probabilities"].values(), name])
                totals += [
                    [*known, own.region, float(own.share), float(own.density)] for own in regions.totals(values, atlas)
                ]
        archive.writestr("answers.csv", as_csv(answers))
        archive.writestr("regions.csv", as_csv(totals))
    return buffer.getvalue()
