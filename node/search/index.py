"""Text as the full-text index takes it."""

import re
import unicodedata

# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces between words, and Hangul none before a word's endings.
_SCRIPTS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff"
_SYMBOLS = "\xa2-\xa9\xae\xb0\u20a0-\u20cf\u2100-\u2bff\U0001f000-\U0001faff"
_UNSPACED = f"[{_SCRIPTS}{_SYMBOLS}]"
# Accents, the vowel points of Hebrew and Arabic, and variation selectors.
_OPTIONAL = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u064b-\u065f\u0670\ufe00-\ufe0f]")
_STROKED = str.maketrans("\u0142\xf8\u0111\u0127\u0131", "lodhi")


def spaced(text: str) -> str:
    """Each such character is a word of its own, so a quoted run of them matches wherever it stands."""
    if text.isascii():
        return text
    plain = _OPTIONAL.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_STROKED)
    return re.sub(_UNSPACED, r" \g<0> ", unicodedata.normalize("NFC", plain))
