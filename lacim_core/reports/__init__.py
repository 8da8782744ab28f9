"""HTML from the templates beside this file. Every value is escaped, so a user's text stays text."""

import base64
import io
from functools import cache
from typing import Any

import jinja2
from PIL import Image


def render(template: str, **values: Any) -> str:
    """Fill in `templates/<template>`. A value that the template uses and is not given is an error."""
    return _environment().get_template(template).render(**values)


def _data_url(image: Image.Image) -> str:
    """A picture inside the page, so that a saved report needs no other file."""
    buffer = io.BytesIO()
    image.convert("RGB").save(buffer, "JPEG", quality=88)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _svg_url(content: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(content).decode()}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"data_url": _data_url, "svg_url": _svg_url}
    environment.filters |= {"percent": "{:.0%}".format, "thousands": "{:,}".format}
    return environment
