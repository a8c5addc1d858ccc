"""Loads tokenizers, and feeds them text in pieces that they can take."""

import gzip
import hashlib
import json
import re
from binascii import a2b_base64
from collections.abc import Callable, Sized
from functools import cache, lru_cache, partial
from importlib import import_module, resources
from pathlib import Path

import tiktoken

from keepline_service.errors import SetupError

Encode = Callable[[str], Sized]

# A long unbroken run overflows tiktoken's regex stack, and the panic is not an `Exception`.
CHUNK = 8192
# Both of tiktoken's patterns end a token here, so chunks that meet at a seam add up exactly.
_SEAM = re.compile(r'[^\W_](?=[ \n",.，。])')
_SEAM_SEARCH = 512
# Merging is greedy, so a word that is cut in two can come out cheaper than the whole.
_CUT_SLACK = 2

# tiktoken gives out a table's digest and pattern only together with a download.
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SUFFIX = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
TABLES = {
    "o200k_base": (
        "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
        rf"{_LEAD}{_UPPER}*{_LOWER}+{_SUFFIX}|{_LEAD}{_UPPER}+{_LOWER}*{_SUFFIX}"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    ),
    "cl100k_base": (
        "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+"
        r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    ),
}


@cache
def bundled(name: str) -> Encode:
    """The encoder for one of `TABLES`."""
    digest, pattern = TABLES[name]
    table = gzip.decompress(resources.files(__package__).joinpath(f"{name}.tiktoken.gz").read_bytes())
    if hashlib.sha256(table).hexdigest() != digest:
        raise SetupError(f"The bundled {name} table is damaged. Reinstall keepline-service.")
    # Each line is a token in Base64 and its rank, which is also its line number.
    ranks = {a2b_base64(token): rank for rank, token in enumerate(table.split()[::2])}
    encoding = tiktoken.Encoding(name, pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    # The Rust core has its own copy. `Encoding` holds on to this one only for pickling.
    ranks.clear()
    return encoding.encode_ordinary


@lru_cache(maxsize=8)
def from_file(path: Path) -> tuple[str, Encode]:
    """A short digest of a Hugging Face `tokenizer.json`, and its encoder."""
    try:
        library = import_module("tokenizers")
    except ImportError:
        raise SetupError(f"Counting with {path} needs an extra: pip install 'keepline-service[tokenizers]'.") from None
    try:
        source = path.read_bytes()
        whole_text = json.loads(source) | {"truncation": None, "padding": None}
        tokenizer = library.Tokenizer.from_str(json.dumps(whole_text))
        # Version 1 moved encoding to a compiled form. Either way, a special token's name counts as text.
        if hasattr(tokenizer, "compile"):
            tokenize = partial(tokenizer.compile().encode, encode_special_tokens=True)
        else:
            tokenizer.encode_special_tokens = True
            tokenize = tokenizer.encode
    except Exception as error:  # Before version 1, the library raises no narrower class.
        raise SetupError(f"Cannot read {path} as a tokenizer.json: {error}") from error

    def encode(text: str) -> Sized:
        # The library refuses lone surrogates.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        tokens: Sized = tokenize(text, add_special_tokens=False)
        return tokens

    return hashlib.sha256(source).hexdigest()[:10], encode


def count_long(encode: Encode, text: str) -> int:
    """Counts text of any length in linear time."""
    total = start = 0
    while len(text) - start > CHUNK:
        end = start + CHUNK
        if seam := _SEAM.search(text, end - _SEAM_SEARCH, end):
            end = seam.end()
        else:
            total += _CUT_SLACK
        total += len(encode(text[start:end]))
        start = end
    return total + len(encode(text[start:]))
