"""A sweep's results as CSV, Markdown and LaTeX."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from lacim_core.system.spreadsheets import not_a_formula
from lacim_core.system.storage import write_bytes
from lacim_core.system.wording import markdown
from lacim_core.training.sweeps.results import METRICS, Results, Row

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$", "²": "$^2$"}
_LATEX |= {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "\n": " "} | {mark: f"\\{mark}" for mark in "&%$#_{}"}
_LEGEND = "Mean ± standard deviation over seeds. Accuracies are percentages."


def write_all(results: Results, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    results.save(folder)
    for suffix, text in (("csv", as_csv(results)), ("md", as_markdown(results)), ("tex", as_latex(results))):
        write_bytes(folder / f"results.{suffix}", text.encode())


def metrics_of(rows: Sequence[Row]) -> list[str]:
    return [name for name in METRICS if any(name in row.values for row in rows)]


def mean_and_spread(row: Row, metric: str) -> str:
    if metric not in row.values:
        return ""
    scale, digits = (100, 1) if METRICS[metric].percent else (1, 2)
    numbers = [row.mean(metric), row.spread(metric)]
    return " ± ".join(f"{scale * number:.{digits}f}" for number in numbers if number is not None)


def cells(rows: Sequence[Row], metrics: Sequence[str] | None = None) -> list[list[str]]:
    """A heading, then one line of text for each row."""
    metrics = metrics or metrics_of(rows)
    varied = list(dict.fromkeys(name for row in rows for name in row.varied if name != "selection"))
    mixed = len({row.dataset for row in rows}) > 1
    lines = [
        (["Dataset"] if mixed else [])
        + ["Method", *varied, "Selection", "Seeds", *(METRICS[name].title for name in metrics)]
    ]
    for row in rows:
        seeds = str(row.planned) if len(row.seeds) == row.planned else f"{len(row.seeds)} of {row.planned}"
        about = ([row.dataset] if mixed else []) + [row.method, *(row.varied.get(name, "") for name in varied)]
        lines.append([*about, row.selection, seeds, *(mean_and_spread(row, name) for name in metrics)])
    return lines


def markdown_table(lines: list[list[str]]) -> str:
    heading, *body = ([markdown(cell) for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in [heading, ["---"] * len(heading), *body])


def as_markdown(results: Results) -> str:
    parts = [f"# {markdown(results.title)}", _LEGEND]
    for grid, rows in results.by_grid().items():
        parts += [f"## {markdown(grid)}", markdown_table(cells(rows))] if grid else [markdown_table(cells(rows))]
    return "\n\n".join(parts) + "\n"


def as_latex(results: Results) -> str:
    parts = [r"% Needs \usepackage{booktabs}."]
    for grid, rows in results.by_grid().items():
        lines, numbers = cells(rows), len(metrics_of(rows))
        heading, *body = (" & ".join(map(_latex, line)) + r" \\" for line in lines)
        columns = "l" * (len(lines[0]) - numbers) + "r" * numbers
        parts += [r"\begin{table}", r"\centering", rf"\caption{{{_latex(f'{grid or results.title}. {_LEGEND}')}}}"]
        parts += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", heading, r"\midrule", *body, r"\bottomrule"]
        parts += [r"\end{tabular}", r"\end{table}"]
    return "\n".join(parts) + "\n"


def as_csv(results: Results) -> str:
    """Shares are fractions here, and each metric has a column for its mean and one for its spread."""
    text, metrics = io.StringIO(), metrics_of(results.rows)
    writer = csv.writer(text)
    columns = [f"{name}_{part}" for name in metrics for part in ("mean", "sd")]
    writer.writerow(["grid", "dataset", "method", "options", "selection", "seeds", *columns])
    for row in results.rows:
        options = " ".join(f"{name}={value}" for name, value in row.varied.items())
        pairs = [(row.mean(name), row.spread(name)) if name in row.values else (None, None) for name in metrics]
        numbers = [None if number is None else round(number, 5) for pair in pairs for number in pair]
        writer.writerow(
            [not_a_formula(row.grid), row.dataset, row.method, options, row.selection, len(row.seeds), *numbers]
        )
    return text.getvalue()


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in text)
