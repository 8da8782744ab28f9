"""Models and sample images, loaded once and shared by every visitor."""

import re
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import count
from pathlib import Path
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

import streamlit as st
import torch
from torch import Tensor

from lacim_core.config.options import as_json
from lacim_core.config.recipe import Recipe
from lacim_core.data import SOURCES
from lacim_core.data.dataset import Dataset
from lacim_core.data.samples import Samples
from lacim_core.data.source import ContextSource
from lacim_core.errors import InputError
from lacim_core.models import catalog, naming
from lacim_core.models.held_out import own_dataset
from lacim_core.models.model import Model
from lacim_core.models.plan import Plan
from lacim_core.system.paths import product_root, runs_folder
from lacim_core.system.storage import MODEL_FILE
from lacim_core.training.run import Run
from lacim_core.workspace import device
from ui.shell import identity, locations, pages, state
from ui.widgets import charts, text

# For Streamlit's caches. Each loaded model gets a number that no other ever has.
_numbers: WeakKeyDictionary[Model, int] = WeakKeyDictionary()
_next = count()
BY_CONTENT: dict[Any, Callable[[Any], Any]] = {
    Model: lambda model: _numbers.setdefault(model, next(_next)),
    Tensor: lambda x: x.numpy().tobytes(),
}
_MOST_DATASETS = 12
_LONGEST_SHORT_NAME = 26
_OURS = re.compile(r"LaCIM(-ds)? \((with our addition|our variant)\)")
_datasets: OrderedDict[tuple[Recipe, str], Dataset] = OrderedDict()
_lock = Lock()


@dataclass(frozen=True)
class Side:
    """One of the two models that are being compared."""

    letter: str
    name: str
    model: Model
    called: str
    short: str  # for running text

    @property
    def title(self) -> str:
        return f"{self.letter}: {self.called}"

    @property
    def series(self) -> charts.Series:
        return charts.Series(self.letter, self.title, self.model.selection_rule if self.peeked else "")

    @property
    def peeked(self) -> bool:
        return self.model.plan.method_options.selection == "oracle"

    @property
    def rule(self) -> str:
        return f"Checkpoint: {self.model.selection_rule}"


@dataclass(frozen=True)
class Choice:
    """A model as the sidebar lists it, without its weights."""

    name: str
    plan: Plan
    pretrained: bool
    files: str = ""  # a digest of the user's files that it trained on, if it kept one

    @cached_property
    def variant(self) -> Recipe:
        return self.plan.variant

    def shares_test_with(self, other: "Choice") -> bool:
        """If the files changed between two runs, one's test set may hold what the other trained on."""
        return self.variant == other.variant and (self.files == other.files or not (self.files and other.files))

    @cached_property
    def changes(self) -> dict[str, str]:
        return self.plan.changes()


def entries() -> tuple[list[catalog.Entry], list[str]]:
    """The models that this user may see. In a classroom, problems with other people's stay theirs too."""
    return catalog.entries(lambda folder: identity.may_see(Run(folder)))


def choices(dataset: str) -> tuple[dict[str, Choice], list[str]]:
    """The dataset's models by name, and a message for each saved model that cannot be used."""
    listed, problems = entries()
    found = {}
    for entry in listed:
        try:
            if entry.recipe.dataset == dataset:
                found[entry.name] = _choice(
                    entry.name, entry.recipe, entry.pretrained, str(entry.result.get("data_digest", ""))
                )
        except InputError as error:
            problems.append(f"{entry.name}: {error}")
    return found, problems


@lru_cache(1024)
def _choice(name: str, recipe: Recipe, pretrained: bool, files: str) -> Choice:
    return Choice(name, planned(recipe), pretrained, files)


planned = lru_cache(1024)(Plan.of)


def result_of(run: Run) -> dict[str, Any]:
    return catalog.entry(run.folder).result


def folder_of(name: str) -> Path:
    """By its listed name only: an address must never open a path on the server."""
    if re.fullmatch(r"[^./\\:\0][^/\\:\0]{0,150}", name):
        if ((folder := product_root() / "pretrained" / name) / MODEL_FILE).exists():
            return folder
        if ((folder := runs_folder() / name) / MODEL_FILE).exists() and identity.may_see(Run(folder)):
            return folder
    raise InputError(f"there is no model named {name}")


def model(name: str) -> Model:
    return opened(folder_of(name))


def opened(folder: Path) -> Model:
    return _open(folder, (folder / MODEL_FILE).stat().st_mtime_ns, device.for_pages())


@lru_cache(96)
def _open(folder: Path, modified: int, where: torch.device) -> Model:
    return Model.open(folder).to(where)


def pair() -> tuple[Side, Side]:
    """The sidebar's models. With none to choose from, the page says how to get some and ends."""
    if not state.get("a"):
        st.title(pages.named(st.session_state["page"]).title, anchor=False)
        _say_how_to_get_models(state.get("dataset"))
        st.stop()
    first, second = sides([state.get("a"), state.get("b")])
    return first, second


def _say_how_to_get_models(dataset: str) -> None:
    if state.get("trained"):
        st.info("This page fills in as soon as your models are trained.")
    elif not SOURCES[dataset].own_data:
        st.info("There is no model of this dataset yet.")
        pages.link("train", "Train one")
    elif upload := locations.chosen(dataset):
        st.info(f"There is no model of **{text.plain(upload.title)}** yet.")
        pages.link("shortcuts", "Look for shortcuts, and train two")
    else:
        st.info("This page shows models of your own data, and you have given none yet.")
        pages.link("data", "Bring your data")


def sides(names: Sequence[str]) -> tuple[Side, ...]:
    """Each is called what the user calls it, or else by its method and what differs between two of one method."""
    models = [model(name) for name in names]
    usual = _names({index: own.plan for index, own in enumerate(models)})
    called = [Run(folder_of(name)).title or usual[index] for index, name in enumerate(names)]
    short = ["LaCIM" if _OURS.fullmatch(own) else own for own in called]
    if len({own[:5] for own in short}) < len(short) or max(map(len, short)) > _LONGEST_SHORT_NAME:
        short = ["Model A", "Model B"]
    return tuple(Side(*parts) for parts in zip("AB", names, models, called, short, strict=False))


def _names(plans: Mapping[Any, Plan]) -> dict[Any, str]:
    """The user's data goes by their name for it, and not by its folder's."""
    titles = {data: locations.title(data) for data in {plan.data for plan in plans.values()} if data}
    return {
        key: name.replace(f"on {data.name}", f"on {titles[data]}") if (data := plans[key].data) else name
        for key, name in naming.names(plans).items()
    }


def labels(plans: Mapping[str, Plan], numbered: bool = True) -> dict[str, str]:
    """A label for each model or run, by its name. The user's own are `numbered` where two would be the same."""
    usual = _names(plans)
    own = sorted(name for name in plans if not (product_root() / "pretrained" / name).exists())
    found = usual | {name: Run(runs_folder() / name).title or usual[name] for name in own}
    seen: Counter[tuple[str, str]] = Counter()
    for name in own if numbered else ():
        key = plans[name].recipe.dataset, found[name]
        seen[key] += 1
        found[name] += f" ({seen[key]})" if seen[key] > 1 else ""
    return found


def built(plan: Plan) -> Dataset:
    """A plan's dataset. Pictures and scans in it are read only when they are shown."""
    recipe = Recipe(plan.recipe.dataset, "erm", plan.recipe.seed, as_json(plan.source.options), plan.recipe.data)
    if plan.source.reads_data and not plan.source.own_data:
        recipe = replace(recipe, data=locations.data(recipe.dataset) or recipe.data)
    return _kept(recipe, "", lambda: Plan.of(recipe).dataset())


def trained_on(of: Model) -> Dataset:
    """A model's dataset. Of the user's own files, exactly the rows that it trained on and held out."""
    if not of.source.own_data:
        return built(of.plan)
    locations.check_present(of.plan.data)
    which = of.frozen.digest if of.frozen else f"unrecorded {BY_CONTENT[Model](of)}"
    return _kept(of.plan.variant, which, lambda: own_dataset(of))


def _kept(recipe: Recipe, which: str, build: Callable[[], Dataset]) -> Dataset:
    gone = recipe.data is not None and not Path(recipe.data).exists()
    if (found := _datasets.get(key := (recipe, which))) is None or gone:
        with locations.progress_shown() if SOURCES[recipe.dataset].reads_data else nullcontext():
            found = build()
    with _lock:
        _datasets[key] = found
        _datasets.move_to_end(key)
        if len(_datasets) > _MOST_DATASETS:
            _datasets.popitem(last=False)
    return found


def forget(data: Path) -> None:
    with _lock:
        for key in [key for key in _datasets if key[0].data == str(data)]:
            del _datasets[key]


def gallery(of: Model) -> Samples:
    """Test inputs that no model has trained on, with their true labels. Call `loaded` on the rows to be shown."""
    if of.source.own_data:
        return trained_on(of).test
    if of.source.reads_data:
        return built(Plan.of(replace(of.plan.variant, data=of.recipe.data))).test
    # Only a dataset with priors promises the same test inputs whatever the seed.
    return _gallery(of.plan.variant) if isinstance(of.source, ContextSource) else built(of.plan).test


@st.cache_resource(max_entries=6, show_spinner=False, hash_funcs={Recipe: hash})
def _gallery(variant: Recipe) -> Samples:
    dataset = Plan.of(variant).dataset()
    return dataset.test.first_subjects(2000 // max(len(dataset.spec.contexts), 1))


def test_set(of: Model) -> Samples:
    """`gallery`, with a word on the page if the user's files are no longer as they were."""
    if of.source.own_data and (caveat := trained_on(of).caveat):
        st.warning(text.plain(caveat), icon=":material/history:")
    return gallery(of)
