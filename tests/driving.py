"""Drive the app with Streamlit's AppTest."""

import hashlib
import json
import re

from streamlit.testing.v1 import AppTest

from lacim_core.system.paths import product_root
from lacim_core.teaching import classroom
from ui.shell import identity, pages

OWNER = hashlib.sha256(b"a" * 32).hexdigest()[:24]


def app(page=None, browser="a", **address):
    at = AppTest.from_file(str(product_root() / "app/main.py"), default_timeout=120)
    at.session_state[identity.BROWSER] = browser * 32
    at.query_params.update(address)
    ok(at.run())
    return go(at, page) if page else at


def admitted(browser, **address):
    at = app(browser=browser, **address)
    at.text_input[0].set_value(classroom.passcode())
    return ok(at.button[0].click().run())


def go(at, page):
    return ok(at.switch_page(pages.path(page)).run())


def ok(at):
    assert not at.exception, at.exception[0].message
    return at


def named(elements, label):
    return next(element for element in elements if element.label.startswith(label))


def said(*groups):
    return " ".join(element.value for group in groups for element in group)


def words(at):
    """All that a page says, as it is read."""
    return re.sub("[\\\\\u2060]", "", said(at.markdown, at.caption, at.info, at.warning, at.error))


def unfolded(at):
    """All that is read on a page while its folds are closed."""

    def within(block):
        for child in block.children.values():
            if hasattr(child, "children"):
                yield from () if child.type in ("expander", "status", "popover") else within(child)
            else:
                yield " ".join(str(getattr(child.proto, part, "")) for part in ("label", "body", "code_text", "text"))

    return re.sub(
        "[\\\\\u2060]|<script>.*?</script>|<[^>]*>", "", " ".join([*within(at.sidebar), *within(at.main)]), flags=re.S
    )


def component(at, name):
    """What one of our JavaScript components was given."""
    return json.loads(next(each.proto.json for each in at.get("bidi_component") if each.proto.component_name == name))


def every_page(at):
    for page in pages.serving(at.query_params["dataset"]):
        go(at, page.script)
        assert at.title and not at.error, (page.title, said(at.error))


def guessed(at, choice=0):
    """In a lesson: a choice, or its place among them."""
    radio = at.main.radio[0]
    radio.set_value(radio.options[choice] if isinstance(choice, int) else choice).run()
    return ok(named(at.button, "Lock in").click().run())


def priors_in(at, column):
    fields = [field for field in at.number_input if (field.key or "").startswith("prior ")]
    return [field for field in fields if field.key.split(" ", 2)[2] == column]


def typed_priors(at, row, values):
    for column, value in values.items():
        priors_in(at, column)[row].set_value(value)
    return ok(at.run())


def pointed_at(dataset, folder):
    at = app("data", dataset=dataset)
    if dataset != "pets":
        at.segmented_control[0].set_value("On this machine").run()
    named(at.text_input, "The full path").set_value(str(folder))
    ok(named(at.button, "Use it").click().run())
    assert not any("/" in value for value in at.query_params.values())
    return at
