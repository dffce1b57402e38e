"""The same blocks as one HTML page, and as Markdown for a git host."""

import base64
import html
import io
import json
import math
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from bench.reporting.render.blocks import Block, Cell, Figure, Heading, ReportTable, Text
from bench.text import printable

TITLE = "Cohort report"

_MARKUP = re.compile(r"[\\`*_\[\]|#$~]|:(?=\w+:|//)|(?<=www)\.")
_LIST_ITEM = re.compile(r"^(\d*)([-+.)])(?= )")


def html_of(blocks: Sequence[Block], files: Mapping[str, bytes], embed: bool) -> bytes:
    """`files` holds each figure's PNG, under its path. Without `embed`, the page links to them."""
    environment = Environment(
        loader=PackageLoader("bench.reporting.render", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_function"] = json.dumps
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template("page.html").render(
        title=TITLE,
        files=files,
        blocks=[(type(block).__name__, block) for block in blocks],
        image=lambda figure: _image(f"figures/{figure.name}.png", files, embed),
        sort_key=lambda cell: "" if math.isnan(cell.value) else f"{cell.value:.6g}",
    )
    return page.encode(errors="replace")


def _image(path: str, files: Mapping[str, bytes], embed: bool) -> tuple[str, int, int]:
    """The image's address, and the size at which its lettering matches the page's."""
    width, height = Image.open(io.BytesIO(files[path])).size
    address = f"data:image/png;base64,{base64.b64encode(files[path]).decode()}" if embed else path
    return address, width * 2 // 3, height * 2 // 3


def markdown_of(blocks: Iterable[Block], files: Container[str]) -> bytes:
    parts = [f"# {TITLE}", *(part for block in blocks for part in _markdown(block, files))]
    return "\n\n".join(parts).encode() + b"\n"


def _markdown(block: Block, files: Container[str]) -> Iterator[str]:
    if isinstance(block, Heading):
        yield f"{'#' * block.level} {_escaped(block.text)}"
    elif isinstance(block, Text):
        forms = {"plain": "{}", "lead": "**{}**", "warning": "> **Warning.** {}"}
        yield forms[block.kind].format(_escaped(block.text))
    elif isinstance(block, Figure):
        yield f"![{block.name}](figures/{block.name}.png)"
        pdf = f"figures/{block.name}.pdf"
        yield _escaped(block.caption) + (f" ([PDF]({pdf}))" if pdf in files else "")
    elif isinstance(block, ReportTable):
        yield from _table(block)
    else:
        yield "[index.html](index.html) draws the scores, losses and other metrics of every run."


def _table(table: ReportTable) -> Iterator[str]:
    links = f"([CSV](tables/{table.name}.csv), [LaTeX](tables/{table.name}.tex))"
    lines = [
        map(_escaped, table.header),
        ("--:" if numeric else ":--" for numeric in table.numeric),
        *(map(_cell, row) for row in table.rows),
    ]
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    yield f"{_escaped(table.caption)} {links}"
    if table.is_folded:
        yield f"<details><summary>Show the table</summary>\n\n{grid}\n\n</details>"
    else:
        yield grid


def _cell(cell: Cell) -> str:
    text = f"**{_escaped(cell.text)}**" if cell.best else _escaped(cell.text)
    return f"{text} {_escaped(cell.detail)}".rstrip()


def _escaped(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", printable(text).strip())
    return html.escape(_LIST_ITEM.sub(r"\1\\\2", text), quote=False)
