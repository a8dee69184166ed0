"""Other people's text in a page: it stays text, and nothing in it loads or runs."""

import re
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it.renderer import RendererHTML
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup

from federation.core import limits
from federation.core.capabilities import WITHOUT
from node.api import facets
from node.mail.message import MessageContent
from node.markdown.metering import MeteredMarkdown, TooIntricate

MARKDOWN_CHARACTERS = 64 * limits.KIB
"""A longer body is shown as it was typed, and so is one that is too intricate."""

# Control characters but for tabs and line ends, and the marks that reorder text.
_ACTIVE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_TIMES = re.compile(r"(?<=[0-9A-Za-z])\*+(?=[0-9A-Za-z(])")
_MARKED_UP = re.compile(r"[*_`~\[\\|&<>#]|^ *(\d{1,9}[.)]|[-+=])", re.M)


class _Markdown(MeteredMarkdown):
    def validateLink(self, url: str) -> bool:
        return bool(re.match(r"https?://[a-z0-9\[][^\\]*$|mailto:", url, re.I))


class _Renderer(RendererHTML):
    """A link shows where it leads, and an image is only a link."""

    def link_open(self, tokens: Sequence[Token], idx: int, *_: object) -> str:
        return _opened(str(tokens[idx].attrs["href"]))

    def link_close(self, *_: object) -> str:
        return "</a>"

    def image(self, tokens: Sequence[Token], idx: int, *_: object) -> str:
        return _opened(str(tokens[idx].attrs["src"])) + Markup("image: {}</a>").format(tokens[idx].content)

    def th_open(self, *_: object) -> str:
        return "<th>"

    def td_open(self, *_: object) -> str:
        return "<td>"


def _opened(url: str) -> Markup:
    try:
        host = urlsplit(url).hostname or "email"
    except ValueError:
        host = "no such host"
    return Markup('<a href="{}" data-host="{}" rel="noopener noreferrer nofollow" target="_blank">').format(url, host)


def _times(state: StateInline, silent: bool) -> bool:
    """Keep the asterisks within a word or a number, or `10*20*30` would read as 102030."""
    if found := _TIMES.match(state.src, state.pos, state.posMax):
        state.pending += "" if silent else found[0]
        state.pos = found.end()
    return bool(found)


_MARKDOWN = _Markdown(_Renderer, breaks=True)
_MARKDOWN.inline.ruler.before("emphasis", "times", _times)


def markdown(body: str) -> Markup:
    if len(body) <= MARKDOWN_CHARACTERS:
        with suppress(TooIntricate):
            return Markup(inert(_MARKDOWN.render(body)))
    return Markup('<pre class="typed">{}</pre>').format(inert(body))


def inert(text: str) -> str:
    return _ACTIVE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def size(count: int) -> str:
    for unit, name in ((limits.MIB, "MiB"), (limits.KIB, "KiB")):
        if count >= unit:
            return f"{count / unit:.1f} {name}"
    return f"{count} bytes"


def _printed(value: Any) -> Any:
    return "" if value is None else inert(value) if type(value) is str else value


TEMPLATES = Environment(
    loader=PackageLoader(str(__package__)),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_printed,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"markdown": markdown, "size": size, "words": lambda word: str(word).replace("_", " ")}
TEMPLATES.filters["under"] = lambda value, name: value.get(name) if isinstance(value, Mapping) else value
TEMPLATES.filters["as_they_are"] = lambda options: [(each, each) for each in options]
TEMPLATES.tests["marked_up"] = lambda body: len(body) <= MARKDOWN_CHARACTERS and bool(_MARKED_UP.search(body))
TEMPLATES.globals |= {"new_key": secrets.token_hex, "spell": facets.spell, "without": WITHOUT}
TEMPLATES.globals["further_fields"] = lambda: sorted(MessageContent.model_fields.keys() - {"subject", "body", "expect"})
