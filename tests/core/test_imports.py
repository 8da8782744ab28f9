"""The code's shape."""

import graphlib
import re

import grimp

import lacim_core as lacim
from lacim_core.system.paths import product_root


def test_no_module_imports_itself_in_a_circle_even_for_types():
    graph = grimp.build_graph("lacim_core", "ui", cache_dir=None)
    graph.remove_import(importer="lacim_core.models.model", imported="lacim_core.reports.figures")  # the one way up
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 200


def test_every_name_in_the_docs_exists():
    pages = [product_root() / "README.md", *(product_root() / "docs").glob("*.md")]
    text = " ".join(page.read_text("utf-8") for page in pages)
    names = {(lacim, name) for name in re.findall(r"\blacim\.(?!methods|datasets)(\w+)", text)}
    names |= {(lacim.Model, name) for name in re.findall(r"\bModel\.(\w+)", text)}
    assert len(names) > 12 and not [name for owner, name in names if not hasattr(owner, name)]
