"""A Markdown parser whose work is bounded by the length of the text.

Some short texts mean a great deal: a table pads each row to the width of its head, and a reference repeats its URL
wherever it is used. So each text has an allowance of steps, and is given up when that is spent.
"""

from collections.abc import MutableMapping
from dataclasses import dataclass
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from node.limits import MARKDOWN_STEPS

_FREE_STEPS, _STEPS_PER_CHARACTER = 2000, 3
_URL_CHARACTERS_PER_STEP = 8


class TooIntricate(Exception):
    """Reading it would take more steps than a text of its length may."""


@dataclass
class _Allowance:
    left: int
    tokens: int = 0

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise TooIntricate


class MeteredMarkdown(MarkdownIt):
    """`parse` and `render` may raise `TooIntricate`."""

    def __init__(self, renderer: type[RendererHTML] = RendererHTML, *, breaks: bool = False) -> None:
        super().__init__("js-default", {"breaks": breaks, "maxNesting": 20}, renderer_cls=renderer)
        # These match nothing. They come first, so they are tried at every line and at every piece of a line.
        self.block.ruler.before("table", "meter", _at_line, {"alt": ["paragraph", "reference", "blockquote", "list"]})
        self.inline.ruler.before("text", "meter", _at_piece)

    def parse(self, src: str, env: MutableMapping[str, Any] | None = None) -> list[Token]:
        allowance = _Allowance(min(_FREE_STEPS + _STEPS_PER_CHARACTER * len(src), MARKDOWN_STEPS))
        try:
            blocks = super().parse(src, {**(env or {}), "allowance": allowance})
        except RecursionError:
            raise TooIntricate from None
        urls = (url for block in blocks for token in block.children or () for url in token.attrs.values())
        allowance.spend(sum(len(str(url)) for url in urls) // _URL_CHARACTERS_PER_STEP)
        return blocks


def _at_line(state: StateBlock, _start: int, _end: int, _silent: bool) -> bool:
    allowance = state.env["allowance"]
    made, allowance.tokens = len(state.tokens) - allowance.tokens, len(state.tokens)
    allowance.spend(1 + made)
    return False


def _at_piece(state: StateInline, _silent: bool) -> bool:
    state.env["allowance"].spend(1)
    return False
