"""One self-contained HTML page for any analysis: no script, and nothing fetched."""

import base64
import io
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

import wideboot
from wideboot.results import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WIDE, HALF = (9.6, 3.6), (4.7, 3.6)  # plot sizes in inches; two half-width plots share a row
_MAX_ROWS = 50
_POINTS_PER_INCH = 72
_RASTER_DPI = 160  # for layers with very many points; the rest is vector


@dataclass(frozen=True)
class Plot:
    draw: Callable[[Axes], object]
    caption: str
    size: tuple[float, float] = WIDE


@dataclass(frozen=True)
class Table:
    """Column names are headings. Only the first rows are shown; `file` names the whole table."""

    rows: pl.DataFrame
    file: str = ""
    limit: int = _MAX_ROWS


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    content: Sequence[Plot | Table]


@dataclass(frozen=True)
class Page:
    title: str
    sections: Sequence[Section]
    methods: str  # a paragraph to paste into a paper
    references: Sequence[str]


def render(page: Page, result: Result, answer: Sequence[str]) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("wideboot.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(image=_image, cell=_cell)
    environment.tests.update(plot=lambda item: isinstance(item, Plot))
    return environment.get_template("page.html").render(
        page=page,
        answer=answer,
        version=wideboot.__version__,
        record={"Data": _flattened(result.run.data), "Options": _flattened(result.run.options)},
    )


def _image(plot: Plot) -> str:
    import matplotlib
    from matplotlib.backends.backend_svg import FigureCanvasSVG
    from matplotlib.figure import Figure

    from wideboot.plot.style import PAGE_STYLE

    with matplotlib.rc_context(PAGE_STYLE), warnings.catch_warnings():
        # Text is left to the browser, which has fonts for scripts that Matplotlib's lack.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(plot.size, dpi=_POINTS_PER_INCH, layout="constrained")
        FigureCanvasSVG(figure)
        plot.draw(figure.subplots())
        # Laid out here, since saving would draw the whole figure once more to do it.
        if layout := figure.get_layout_engine():
            layout.execute(figure)
        figure.set_layout_engine(None)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", dpi=_RASTER_DPI, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def _cell(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "\N{EN DASH}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"
    return str(value)


def _flattened(record: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    flat = {}
    for key, value in record.items():
        name = f"{prefix}{key}".replace("_", " ")
        if isinstance(value, Mapping):
            flat.update(_flattened(value, f"{name}: "))
        elif value is not None:
            flat[name] = str(value)
    return flat
