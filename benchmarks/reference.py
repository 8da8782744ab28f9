"""Write docs/options.md from the command line's grammar and the declared options: `python -m benchmarks.reference`."""

import argparse
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from lacim_core.cli.parser import build_parser
from lacim_core.cli.serving import app_parser
from lacim_core.config.options import Option, as_text, build, declared
from lacim_core.data import SOURCES
from lacim_core.methods import METHODS
from lacim_core.models.plan import PRESET
from lacim_core.system.paths import product_root

PAGE = product_root() / "docs/options.md"
_COMMON = ("help", "json", "device")
_OPENING = """# Commands and options

`python -m benchmarks.reference` writes this page from the code.

## Commands

Every command but `app` takes `--json`, and then prints one JSON value. Those that train or run a model take
[`--device`](reference.md#devices). MODEL is a model's folder, or a name from `lacim models`."""
_OPTIONS = """## Options

Give each as `--set NAME=VALUE`, or in a recipe's `options`. A default is shown here if it is the same for all.
`lacim options --dataset D --method M` prints the others."""


def command(name: str, parser: argparse.ArgumentParser) -> str:
    actions = [action for action in parser._actions if action.dest not in _COMMON]
    needed = [_flag(action) for action in actions if action.required]
    needed.sort(key=lambda flag: flag.startswith("--"))
    rows = [[f"`{_flag(action)}`", action.help] for action in actions if action.help and _flag(action) != "MODEL"]
    table = [_table([["Argument", "Meaning"], *rows])] if rows else []
    return "\n\n".join([f"### {name}", f"`{' '.join(['lacim', name, *needed])}`: {parser.description}", *table])


def _flag(action: argparse.Action) -> str:
    value = str(action.metavar or action.dest.upper())
    values = [value] * action.nargs if isinstance(action.nargs, int) else [value + "..." * (action.nargs == "+")]
    return " ".join([*action.option_strings, *values])


def options(owners: Mapping[str, Mapping[str, Option]], defaults: Mapping[str, object] = {}) -> str:
    """One row for each option, with those who take it. One that means two things has two rows.

    `defaults` has the usual options of each owner. A default that they all share is shown.
    """
    takers = defaultdict(list)
    for owner, known in owners.items():
        for name, option in known.items():
            takers[name, _takes(option), option.help].append(owner)
    rows = []
    for (name, takes, help), who in sorted(takers.items()):
        separators = owners[who[0]][name].separators
        values = {as_text(getattr(defaults[owner], name), separators) for owner in who if owner in defaults}
        default = values.pop() if len(values) == 1 else ""
        rows.append([f"`{name}={default}`" if default else f"`{name}`", takes, _who(who, list(owners)), help])
    return _table([["Option", "Takes", "For", "Meaning"], *rows])


def _takes(option: Option) -> str:
    if option.choices:
        return ", ".join(f"`{choice}`" for choice in option.choices)
    if option.pattern:
        return "text"
    span = f"{option.low:,.10g} or more" if option.high == math.inf else f"{option.low:,.10g} to {option.high:,.10g}"
    return f"a list, each {span}" if option.separators else span


def _who(some: Sequence[str], everyone: Sequence[str]) -> str:
    others = [name for name in everyone if name not in some]
    if len(others) < len(some):
        return f"all but {', '.join(others)}" if others else "all"
    return ", ".join(some)


def _table(lines: Sequence[Sequence[str]]) -> str:
    heading, *body = ([cell.replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in [heading, ["---"] * len(heading), *body])


def page() -> str:
    (choice,) = (action for action in build_parser()._actions if isinstance(action, argparse._SubParsersAction))
    parsers = choice.choices | {"app": app_parser()}
    of_data = {name: declared(source.options_type) for name, source in SOURCES.items()}
    usual: dict[str, object] = {
        name: build(own.options_type, own.defaults_for(None, {})) for name, own in SOURCES.items()
    }
    of_methods = {name: declared(method.options_type) | {"preset": PRESET} for name, method in METHODS.items()}
    parts = [_OPENING, *(command(name, parser) for name, parser in parsers.items()), _OPTIONS]
    return (
        "\n\n".join([*parts, "### Of datasets", options(of_data, usual), "### Of methods", options(of_methods)]) + "\n"
    )


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
