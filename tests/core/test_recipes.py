import copy
import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as some

from lacim_core import InputError, Recipe
from lacim_core.data import SOURCES
from lacim_core.methods import METHODS
from lacim_core.models.plan import Plan, revised
from lacim_core.models.upgrade import stored_recipe

rates = some.integers(0, 1000).map(lambda thousandths: thousandths / 1000)
agreements = some.lists(some.lists(rates, min_size=1, max_size=2), min_size=1, max_size=5)
anything = some.recursive(
    some.none() | some.booleans() | some.integers() | some.floats() | some.text(), some.lists, max_leaves=4
)


@given(agreements, some.sampled_from(list(METHODS)), some.integers(1, 5000))
def test_a_recipe_survives_json_and_its_own_command_line(agreement, method, steps):
    plan = Plan.of(Recipe(method=method, options={"agreement": agreement, "steps": steps}))
    assert plan.source.options.agreement == tuple(map(tuple, agreement))
    assert Plan.of(stored_recipe(json.loads(json.dumps(plan.recipe.to_json())))).recipe == plan.recipe
    settings = dict(word.split("=") for word in shlex.split(plan.command()) if "=" in word)
    assert Plan.of(Recipe(method=method, options=settings)).recipe == plan.recipe


@pytest.mark.slow
@given(some.sampled_from(["agreement", "size", "steps", "selection", "learning_rate", "preset"]), anything)
def test_any_value_is_taken_or_refused_in_one_line(name, value):
    try:
        plan = Plan.of(Recipe(options={name: value}))
    except InputError as error:
        assert "option" in str(error) and len(str(error).splitlines()) == 1
    else:
        assert Plan.of(plan.recipe).recipe == plan.recipe


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ({"method": "emr"}, "did you mean erm"),
        ({"dataset": "cats"}, "unknown dataset 'cats'"),
        ({"seed": -1}, "seed"),
        ({"options": {"step": 5}}, "did you mean steps"),
        ({"method": "erm", "options": {"z_dim": 4}}, "unknown erm option 'z_dim'"),
        ({"options": {"steps": 1.5}}, "steps: 1.5 is not a whole number"),
        ({"options": {"agreement": "0.9,1.2"}}, "agreement: 1.2 is outside 0 to 1"),
        ({"options": {"agreement": "nan"}}, "not a number"),
        ({"options": {"label_noise": "0.1,0.1,0.1"}}, r"one for each environment \(2\), not 3"),
        ({"options": {"agreement": "0.9:0.8:0.7"}}, "one for each class"),
    ],
)
def test_bad_recipes_name_the_cause(recipe, message):
    with pytest.raises(InputError, match=message):
        Plan.of(Recipe(**recipe))


@pytest.mark.parametrize(
    ("dataset", "options"),
    [
        ("pets", {"network": "compact", "steps": 600}),
        ("digits", {"anchor": "learned", "label_weight": 3000, "margin": 0}),
        ("images", {"agreement": "0.9,0.7", "sampling": "none", "image_size": 32, "augmentation": "mirror"}),
    ],
)
def test_the_command_keeps_an_option_whose_default_another_option_moved(dataset, options):
    plan = Plan.of(Recipe(dataset, "lacim-d", options=options))
    assert Plan.of(Recipe(dataset, "lacim-d", options=plan.changes())).recipe == plan.recipe


@pytest.mark.parametrize("dataset", ["scenes", "brain-phantom", "simulation"])
def test_a_dataset_that_makes_its_own_refuses_data_unless_an_old_recipe_has_it(dataset):
    with pytest.raises(InputError, match="makes its own"):
        Plan.of(Recipe(dataset, data="/nonexistent"))
    assert stored_recipe(Recipe(dataset, "erm", data="/nonexistent").to_json() | {"format": 1}).data is None


def test_a_stored_recipe_takes_another_method_anchor_or_preset_and_keeps_what_it_had_changed():
    stored = Plan.of(Recipe(method="lacim-d", options={"agreement": "0.9,0.8", "steps": 77, "z_dim": 3})).recipe

    def changes(fields, **chosen):
        return Plan.of(revised(stored, fields, chosen)).changes()

    assert changes({"method": "erm"}) == {"agreement": "0.9,0.8", "steps": "77"}
    assert changes({}, anchor="learned") == {"agreement": "0.9,0.8", "steps": "77", "z_dim": "3", "anchor": "learned"}
    paper = Plan.of(Recipe(method="lacim-d", options={"agreement": "0.9,0.8", "preset": "paper"}))
    assert changes({}, preset="paper") == paper.changes()


def test_a_recipe_is_frozen_hashable_and_copyable():
    given_options = {"steps": 5}
    recipe = Recipe(options=given_options)
    given_options["steps"] = 6
    assert recipe.options["steps"] == 5
    assert {recipe: 1}[copy.deepcopy(recipe)] == 1
    with pytest.raises(TypeError):
        recipe.options["steps"] = 7


def test_the_paper_preset_carries_its_settings_and_yields_to_given_ones():
    options = Plan.of(Recipe(method="lacim-d", options={"preset": "paper", "batch_size": 32})).method_options
    assert (options.network, options.optimiser, options.learning_rate, options.weight_decay) == (
        "paper",
        "sgd",
        0.01,
        2e-4,
    )
    assert options.batch_size == 32


def test_all_methods_have_one_budget_and_never_select_on_test_data_by_default():
    plans = [Plan.of(Recipe(method=name)).method_options for name in METHODS]
    assert len({(options.steps, options.batch_size, options.network, options.s_dim) for options in plans}) == 1
    assert {options.selection for options in plans} == {"last"}


@pytest.mark.parametrize("dataset", SOURCES)
def test_every_method_has_a_recipe_on_every_dataset(dataset):
    for method in METHODS:
        assert Plan.of(Recipe(dataset, method)).changes() == {}


def test_options_that_make_sense_only_together_can_be_told_apart_from_the_defaults():
    options = {"agreement": "0.9,0.8,0.7", "cat_share": "0.2,0.5,0.6"}
    assert Plan.of(Recipe("pets", "erm", options=options)).changes() == options
