"""The full-text index. It is a projection, with one row for each event that brought new words.

Text is folded the same way when it is indexed and when it is searched for, and no typed text is query syntax.
"""

import re
from itertools import groupby
from unicodedata import category

from federation.service.transactions import Connection
from federation.unicode import normalize
from node.errors import invalid
from node.limits import SEARCH_WORDS

# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces between words, and Hangul none before a word's endings.
_SCRIPTS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff"
_SYMBOLS = "\xa2-\xa9\xae\xb0\u20a0-\u20cf\u2100-\u2bff\U0001f000-\U0001faff"
_UNSPACED = f"[{_SCRIPTS}{_SYMBOLS}]"
# Accents, the vowel points of Hebrew and Arabic, and variation selectors.
_OPTIONAL = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u064b-\u065f\u0670\ufe00-\ufe0f]")
_STROKED = str.maketrans("\u0142\xf8\u0111\u0127\u0131", "lodhi")


def add(db: Connection, seq: int, title: str, body: str) -> None:
    db.execute("INSERT INTO search (rowid, title, body) VALUES (?, ?, ?)", (seq, _folded(title), _folded(body)))


def remove(db: Connection, seqs: list[tuple[int]]) -> None:
    db.executemany("DELETE FROM search WHERE rowid = ?", seqs)


def compact(db: Connection) -> None:
    """Rewrite the index, which keeps removed words until then. It takes time in proportion to the workspace."""
    db.execute("INSERT INTO search (search) VALUES ('optimize')")


def query(text: str) -> str:
    """Return what to `MATCH`, to find every word of the text."""
    words = dict.fromkeys(_folded(word).replace('"', '""') for word in text.replace("\0", " ").split())
    if sum(is_word for is_word, _ in groupby(" ".join(words), _is_in_a_word)) > SEARCH_WORDS:
        raise invalid(f"A search has at most {SEARCH_WORDS} words. In a script with no spaces, each character is one.")
    return " ".join(f'"{word}"' for word in words) or '""'


def _is_in_a_word(character: str) -> bool:
    """Whether the tokenizer of `projections.sql` takes it for part of a word. Each word of a phrase is a search."""
    return character != "$" and category(character).startswith(("L", "N", "M", "Co", "Cn", "So", "Sc"))


def _folded(text: str) -> str:
    """Drop case and accents. A character of an unspaced script becomes a word, so a run matches anywhere."""
    if text.isascii():
        return text
    plain = _OPTIONAL.sub("", normalize("NFKD", text).casefold()).translate(_STROKED)
    return re.sub(_UNSPACED, r" \g<0> ", normalize("NFC", plain))
