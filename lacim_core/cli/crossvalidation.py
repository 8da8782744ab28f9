"""`lacim crossval`."""

import sys
from argparse import Namespace

from lacim_core.analysis.report import crossval_rows
from lacim_core.cli.output import Output, table
from lacim_core.cli.parser import settings
from lacim_core.cli.writing import target, write
from lacim_core.config.recipe import Recipe
from lacim_core.data import SOURCES
from lacim_core.errors import InputError
from lacim_core.models.plan import DEFAULT_METHOD, DEFAULT_OPTIONS, shared_out
from lacim_core.system.machine import reuse_freed_memory
from lacim_core.system.paths import runs_folder
from lacim_core.training import crossval as turns
from lacim_core.training import running
from lacim_core.training.run import new_folder


def crossval(arguments: Namespace) -> Output:
    dataset, methods = arguments.dataset, arguments.method or ["linear", DEFAULT_METHOD]
    maps = arguments.maps and target(arguments.maps, (".zip",), arguments.data, flag="--maps")
    if maps and not SOURCES.named(dataset).can("anatomy"):
        raise InputError(f"--maps is for scans, and not for {dataset}")
    shares = shared_out([(dataset, method) for method in methods], settings(arguments.set))
    if not arguments.method:
        shares[dataset, DEFAULT_METHOD] = DEFAULT_OPTIONS | shares[dataset, DEFAULT_METHOD]
    recipes = [
        turn
        for (_, method), options in shares.items()
        for turn in turns.turns(
            Recipe(dataset, method, arguments.seed, options, arguments.data), arguments.by, arguments.folds
        )
    ]
    reuse_freed_memory()
    finished = []
    for number, recipe in enumerate(recipes, 1):
        held = recipe.options[turns.BY[arguments.by]]
        print(f"{number}/{len(recipes)}  {recipe.method}, with {held} held out", file=sys.stderr)
        finished.append(running.train(recipe, new_folder(recipe), arguments.device))
    if maps:
        from lacim_core.reports import scans

        write(maps, scans.of(finished[0]).maps_archive(finished))
    (found,) = turns.tables((model.plan, model.result) for model in finished)
    heading = f"Balanced accuracy with 95% intervals, held out by {arguments.by}"
    text = f"{heading}\n{table(crossval_rows(summary := found.to_json()))}"
    text += f"\n\n{summary['verdict']['text']}" if "verdict" in summary else ""
    return Output(summary, text, [f"the models are in {runs_folder()}, and the app shows this table on Compare"])
