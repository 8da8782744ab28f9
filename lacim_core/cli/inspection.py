"""`lacim inspect`: audit pictures or a cohort before training."""

from argparse import Namespace
from pathlib import Path

from lacim_core.cli.output import Output, table
from lacim_core.cli.parser import settings
from lacim_core.config.recipe import Recipe
from lacim_core.data import SOURCES
from lacim_core.data.source import OwnData
from lacim_core.models.plan import Plan
from lacim_core.system import wording


def inspect(arguments: Namespace) -> Output:
    path = Path(arguments.path).expanduser()
    own = {name: source for name, source in SOURCES.items() if issubclass(source, OwnData)}
    dataset = arguments.dataset or max(own, key=lambda name: own[name].count_inputs(path))
    source = Plan.of(Recipe(dataset, "erm", options=settings(arguments.set), data=path)).source
    assert isinstance(source, OwnData)
    found, sections = source.inspect(path)
    roles = [role for role in ("environment", "label", "context") if any(cell.get(role) for cell in found["cells"])]
    counts = [[*(cell[role] for role in roles), f"{cell['count']:,}"] for cell in found["cells"]]
    sections.insert(1, table([[*(role.upper() for role in roles), "COUNT"], *counts]) if counts else "")
    sections += [
        wording.counts("Splits", found["splits"]),
        wording.listed("Skipped", (f"{entry['file']}: {entry['error']}" for entry in found["skipped"])),
        "\n".join(found["notes"]),
        f"It cannot be trained on yet: {found['problem']}" if "problem" in found else "",
    ]
    return Output(found, "\n\n".join(filter(None, sections)))
