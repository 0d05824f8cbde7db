"""HTML with no script, style sheet or id. It takes its host's colours, and holds text as text."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias
from xml.etree.ElementTree import Element, tostring

Part: TypeAlias = Element | str | None

# Each can be read on white and on black.
TONES = {"good": "#1f9254", "bad": "#e0434b", "warn": "#b57a12", "accent": "#4a7be0", "faint": "#7d8696"}
_CELL = "padding:2px 14px 2px 0;vertical-align:top;max-width:none;white-space:"


def tag(name: str, *parts: Part, **attributes: str) -> Element:
    element = Element(name, attributes)
    for part in parts:
        if isinstance(part, Element):
            element.append(part)
        elif part and len(element):
            element[-1].tail = (element[-1].tail or "") + part
        elif part:
            element.text = (element.text or "") + part
    return element


def html_of(parts: Iterable[Part]) -> str:
    root = tag("div", *parts, style="line-height:1.45;overflow-wrap:anywhere")
    root.set("class", "tex2jax_ignore mathjax_ignore")  # or a notebook typesets what stands between two $
    return tostring(root, short_empty_elements=False).decode()


def toned(tone: str, text: str) -> Element:
    return tag("span", text, style=f"color:{TONES[tone]}")


def paragraph(*parts: Part) -> Element:
    return tag("p", *parts, style="margin:6px 0;text-align:left")


def headline(tone: str, word: str, name: str, remark: str = "") -> Element:
    badge = tag("b", word, style=f"color:{TONES[tone]};border:1px solid;border-radius:5px;padding:1px 8px")
    return paragraph(badge, " \u2002", tag("b", name), " \u2002", toned("faint", remark))


def callout(tone: str, *parts: Part) -> Element:
    box = f"margin:8px 0;padding:2px 10px;border-left:3px solid {TONES[tone]}"
    return tag("pre", *parts, style=f"{box};white-space:pre-wrap;word-break:normal")


def code(text: str) -> Element:
    return tag("code", text, style="background:none;padding:0;white-space:pre-wrap")


def bar(share: float, tone: str = "accent") -> Element:
    style = (
        f"display:inline-block;height:9px;width:{max(round(100 * share), 1)}px;background-color:{TONES[tone]}"
    )
    return tag("span", style=style)


def folded(title: str, *parts: Part) -> Element:
    return tag("details", tag("summary", title, style="cursor:pointer;margin:6px 0"), *parts)


def table(
    heading: Sequence[str], rows: Sequence[Sequence[Part]], *, most: int | None = None, left_out: int = 0
) -> Element | None:
    """A column of numbers is set to the right."""
    if not rows:
        return None
    shown = rows[:most]
    styles = [
        f"{_CELL}nowrap;text-align:right"
        if all(map(_is_number, column))
        else f"{_CELL}normal;text-align:left"
        for column in zip(*shown, strict=True)
    ]

    def line(kind: str, cells: Sequence[Part]) -> Element:
        return tag("tr", *(tag(kind, cell, style=style) for cell, style in zip(cells, styles, strict=True)))

    body = tag("tbody", *(line("td", row) for row in shown))
    whole = tag(
        "table",
        tag("thead", line("th", heading)),
        body,
        style="margin:8px 0;border-collapse:collapse;table-layout:auto",
    )
    left_out += len(rows) - len(shown)
    rest = paragraph(toned("faint", f"and {left_out:,} more")) if left_out else None
    return tag("div", whole, rest, style="overflow-x:auto;overflow-wrap:normal")


def _is_number(cell: Part) -> bool:
    text = "".join(cell.itertext()) if isinstance(cell, Element) else cell or ""
    is_bar = isinstance(cell, Element) and not text
    return not is_bar and (text in ("new", "gone") or not text.strip("0123456789,.+-%"))
