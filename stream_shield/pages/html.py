"""Writes a page as one HTML file, which holds its own scripts and data and so opens offline."""

import base64
import gzip
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from stream_shield.version import __version__


def packed(text: bytes) -> str:
    """Gzip and then base64, so that no user's text can close the script element that holds it."""
    return base64.b64encode(gzip.compress(text, 4, mtime=0)).decode()


def write_page(template: Path, path: Path, filters: Mapping[str, Callable[..., str]], **values: Any) -> None:
    """`template` extends `page.html`. Every value is escaped, unless the template marks it safe."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"comma": "{:,}".format, **filters}
    page = environment.get_template(template.name).stream(values, version=__version__, plotly=get_plotlyjs())
    page.dump(str(path), "utf-8")
