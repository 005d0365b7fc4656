"""The viewer's page: its controls, and what each of them redraws."""

from collections.abc import Callable
from functools import lru_cache
from html import escape
from typing import Any

import numpy as np
from bokeh import events, models
from bokeh.document import Document
from bokeh.layouts import column, row

from cellwake.errors import InputError, NotApplicable
from cellwake.view import colouring
from cellwake.view.address import ViewAddress
from cellwake.view.pictures import Pictures, whole_window
from cellwake.view.source import RAW, CellMap, ViewSource

_MOST_OUTLINED = 3000
_CLICK_REACH = 0.03
"""Of the window's width."""
_CELL_RADIUS_UM = 10
_HINT = "Drag to move, and scroll to zoom. Click a cell to see its calls, and what was removed from it."
_SWATCH = "label:nth-of-type({}) span::before {{content: '● '; color: {}; font-size: 1.3em}}"
_WIDE = {"sizing_mode": "stretch_width"}


class Page:
    cells: CellMap
    groups: colouring.Colouring
    colours: colouring.Colouring
    """By the chosen column, whose legend shows and hides cells; and as they are drawn, which may be by a gene."""

    def __init__(self, document: Document, source: ViewSource, address: ViewAddress) -> None:
        self.source, self.address, self.pictures = source, address, Pictures()
        self._document = document
        self.rows, self._is_settling = np.zeros(0, int), False
        self.section = models.Select(title="Section", options=list(source.names), name="section", **_WIDE)
        self.colour = models.Select(title="Colour by", name="colour", **_WIDE)
        self.gene = models.AutocompleteInput(
            title="Or by a gene, raw and corrected", min_characters=1, case_sensitive=False, restrict=False, **_WIDE
        )
        self.counts = models.Select(title="Corrected by", name="counts", **_WIDE)
        self.legend = models.CheckboxGroup(name="legend", **_WIDE)
        self.caution, self.note, self.details = (models.Div(disable_math=True, **_WIDE) for _ in range(3))
        self.caution.styles = {"color": "#9a3412", "font-weight": "bold"}
        self.link = models.Div(visible=False)
        write_address = models.CustomJS(args={"link": self.link}, code="history.replaceState(null, '', link.tags[0])")
        self.link.js_on_change("tags", write_address)
        document.js_on_event(events.DocumentReady, write_address)
        whole, every, none = (models.Button(label=name, **_WIDE) for name in ("Zoom out", "Tick all", "Tick none"))
        self._ticks = row(every, none, **_WIDE)

        self._open()
        self._on_change(self.section, "value", self._change_section)
        self._on_change(self.colour, "value", lambda name: self._recolour(colour=name, gene="", hide=()))
        self._on_change(self.gene, "value", lambda name: self._recolour(gene=name))
        self._on_change(self.counts, "value", lambda name: self._recolour(counts=name))
        self._on_change(self.legend, "active", self._hide)
        whole.on_click(self._show_whole)
        every.on_click(lambda: self.legend.update(active=list(range(len(self.legend.labels)))))
        none.on_click(lambda: self.legend.update(active=[]))
        for picture in self.pictures.figures:
            picture.on_event(events.Tap, self._describe)
        self._on_change(self.pictures.seen, "tags", self._follow)

        pictures = self.pictures
        buttons = [row(whole, pictures.save_picture, **_WIDE), row(pictures.draw_region, pictures.save_region, **_WIDE)]
        controls = [self.section, self.colour, self.gene, self.counts, *buttons, self.note, self._ticks]
        left = column(*controls, self.legend, self.link, **_side_bar(270))
        middle = column(self.caution, self.pictures.layout, sizing_mode="stretch_both")
        document.add_root(row(left, middle, column(self.details, **_side_bar(270)), sizing_mode="stretch_both"))
        document.title = "cellwake"

    def _on_change(self, widget: Any, attribute: str, react: Callable[[Any], None]) -> None:
        """Only to the user's changes: the page sets its widgets too."""

        def callback(attr: str, old: Any, new: Any) -> None:
            if not self._is_settling:
                self._is_settling = True
                self._document.hold()  # so that the browser paints the changes together
                try:
                    react(new)
                except (InputError, NotApplicable) as error:
                    self.caution.text = escape(str(error))
                finally:
                    self._document.unhold()
                    self._is_settling = False

        widget.on_change(attribute, callback)

    def _change_section(self, name: str) -> None:
        self.address.section, self.address.window = name, ()
        if self.address.colour == self.cells.columns[0]:  # the last section's default need not be this one's
            self.address.colour = ""
        self._open()

    def _open(self) -> None:
        if self.address.section not in self.source.names:
            self.address.section = self.source.names[0]
        self.cells = cells = self.source.open(self.address.section)
        self._grouped = lru_cache(2)(lambda name: colouring.of_column(cells.column(name), self.source.colours))
        self.section.value = self.address.section
        self.colour.options, self.gene.completions, self.counts.options = cells.columns, cells.genes, cells.corrections
        self.details.text = _HINT
        self.pictures.start_section(self.address.section, cells.trails)
        self.pictures.show_window(self._window(), cells.in_microns)
        self._recolour()

    def _recolour(self, **changes: Any) -> None:
        address, cells, cautions = self.address, self.cells, self.cells.cautions
        vars(address).update(changes)
        address.colour = address.colour if address.colour in cells.columns else cells.columns[0]
        if address.counts not in cells.corrections:
            address.counts = next(iter(cells.corrections), "")
        asked = address.gene.strip()
        matching = [gene for gene in cells.genes if gene.casefold() == asked.casefold()]
        address.gene = asked if asked in matching else next(iter(matching), "")
        if asked and not address.gene:
            cautions = [*cautions, f"There is no gene {asked} here."]
        self.groups = self._grouped(address.colour)
        address.hide = tuple(name for name in address.hide if name in self.groups.categories)
        shown = list(filter(None, (RAW, address.counts))) if address.gene else []
        self._expression = {f"{address.gene}, {name} counts": cells.expression(address.gene, name) for name in shown}
        self.colour.value, self.gene.value, self.counts.value = address.colour, address.gene, address.counts
        self.counts.visible = bool(address.gene and address.counts)
        self.caution.text = escape(" ".join(cautions))
        categories, swatches = self.groups.categories, [] if address.gene else self.groups.palette
        self.legend.update(
            labels=[f"{name} ({size:,})" for name, size in categories.items()],
            active=[place for place, name in enumerate(categories) if name not in address.hide],
            stylesheets=["".join(map(_SWATCH.format, range(1, len(categories) + 1), swatches, strict=False))],
        )
        self._ticks.visible = bool(categories)
        self._rescale()

    def _rescale(self) -> None:
        """A gene's scale follows the ticked cells: KRT8 in T cells would vanish on that of the tumour."""
        self._ticked, values = self.groups.ticked(self.address.hide), list(self._expression.values())
        self.colours = colouring.of_numbers(values, self._ticked) if values else self.groups
        self.pictures.show_scale(self.colours, list(self._expression) or [self.address.colour])
        self._draw()

    def _hide(self, active: list[int]) -> None:
        self.address.hide = tuple(name for place, name in enumerate(self.groups.categories) if place not in active)
        self._rescale()

    def _show_whole(self) -> None:
        self.address.window = ()
        self.pictures.show_window(self._window(), self.cells.in_microns)
        self._draw()

    def _follow(self, window: list[float]) -> None:
        self.address.window = tuple(window)
        self._draw()

    def _window(self) -> tuple[float, ...]:
        return self.address.window or whole_window(self.cells.xy)

    def _draw(self) -> None:
        in_window = colouring.within(self.cells.xy, self._window())
        wanted = in_window & self._ticked
        self.rows, inside = self.colours.stacked(self.groups.drawn(wanted, len(self.colours.values))), int(wanted.sum())
        outlines = self.cells.outlines(self.rows) if inside and in_window.sum() <= _MOST_OUTLINED else None
        values = [values[self.rows] for values in self.colours.values]
        self.pictures.draw(self.cells.xy[self.rows], values, outlines, int(in_window.sum()))
        shades = dict(zip(self.colours.categories, self.colours.palette, strict=False))
        self.pictures.set_key({name: shade for name, shade in shades.items() if name not in self.address.hide})
        thinned = f" {len(self.rows):,} are drawn: zoom in for all." if len(self.rows) < inside else ""
        self.note.text = f"{inside:,} in view.{thinned}"
        self.link.tags = [f"?{self.address.query()}"]

    def _describe(self, event: Any) -> None:
        distances = np.linalg.norm(self.cells.xy[self.rows] - (event.x, event.y), axis=1)
        left, right, *_ = self._window()
        reach = max(_CLICK_REACH * (right - left), _CELL_RADIUS_UM if self.cells.in_microns else 0)
        if not len(distances) or distances.min() > reach:
            self.pictures.mark(np.zeros(0))
            self.details.text = f"No cell is drawn there. {_HINT}"
            return
        nearest = int(self.rows[distances.argmin()])
        self.pictures.mark(self.cells.xy[nearest])
        self.details.text = "".join(_table(*part) for part in self.cells.describe(nearest).items() if part[1])


def _side_bar(width: int) -> dict[str, Any]:
    return {"width": width, "sizing_mode": "stretch_height", "styles": {"overflow": "hidden auto"}}


def _table(heading: str, facts: dict[str, object]) -> str:
    def shown(value: object) -> str:
        return escape(f"{value:.4g}" if isinstance(value, float | np.floating) else str(value))

    rows = "".join(f"<tr><td>{escape(name)}</td><td>{shown(value)}</td></tr>" for name, value in facts.items())
    return f"<h4>{escape(heading)}</h4><table style='overflow-wrap: anywhere'>{rows}</table>"
