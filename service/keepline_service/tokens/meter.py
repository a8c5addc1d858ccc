"""Prices the parts of a prompt so that they add up: `request + tools + messages` covers the bill."""

import json
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

from keepline_service.model import Image, Json, Message, Opaque
from keepline_service.tokens import media, vocabulary
from keepline_service.tokens.families import Family, family_of
from keepline_service.tokens.schemas import declarations_cost
from keepline_service.tokens.vocabulary import CHUNK

# Part of every meter's name. Raise it when a rule changes, so that stored counts are taken again.
_RULES_VERSION = 2
_COUNTS_KEPT = 30_000
# The tables spend a third of a token on a digit, where some models spend a whole one.
_MORE_HUNDREDTHS_PER_DIGIT = 67
# `rough_results` counts so many stretches of this length.
_SAMPLES, _SAMPLE_CHARS = 32, 1024
_ENCRYPTED_KEYS = {"encrypted_content", "encrypted_index", "encrypted_stdout", "thought_signature"}
_ENCRYPTED_TYPES = ("redacted_thinking", "reasoning.encrypted")
# Providers decrypt reasoning into the prompt. This much Base64 holds three bytes, which is under a token of prose.
_ENCRYPTED_CHARS_PER_TOKEN = 4
# `lru_cache` alone would let threads that ask at once each load a vocabulary.
_loading = threading.Lock()


class Meter:
    """Counts for one family of models. Safe to share between threads."""

    def __init__(self, family: Family, tokenizer_file: Path | None = None) -> None:
        self._family = family
        self._counts: dict[int, int] = {}
        # Equal names mean equal counts.
        self.name = f"{family.name}/{_RULES_VERSION}"
        if tokenizer_file is None:
            self._encode = vocabulary.bundled(family.table)
        else:
            digest, self._encode = vocabulary.from_file(tokenizer_file)
            self.name += f"/{digest}"
        # False when the model's own vocabulary is used.
        self.estimate = tokenizer_file is None and family.percent != 100
        # Reply priming, and whatever else a request pays once.
        self.request = family.request
        # One message with no content. Every role's name is one token in the bundled tables.
        self.overhead = family.message + max(map(self.text, ("system", "developer", "user", "assistant", "tool")))

    def text(self, s: str) -> int:
        """The tokens of `s`, with the family's margin if the count is an estimate."""
        tokens = len(self._encode(s)) if len(s) <= CHUNK else vocabulary.count_long(self._encode, s)
        if not self.estimate:
            return tokens
        hundredths = tokens * self._family.percent
        if self._family.single_digits:
            raw = s.encode("ascii", "ignore")
            hundredths += _MORE_HUNDREDTHS_PER_DIGIT * (len(raw) - len(raw.translate(None, b"0123456789")))
        return (hundredths + 99) // 100

    def recurring_text(self, s: str) -> int:
        """For a text that many builds or sessions count. It is known by its hash, so no erased text stays here."""
        if (tokens := self._counts.get(hash(s))) is None:
            if len(self._counts) >= _COUNTS_KEPT:
                self._counts.clear()
            tokens = self._counts[hash(s)] = self.text(s)
        return tokens

    def rough_results(self, m: Message) -> int:
        """About what the texts of the results in `m` cost, from samples spread evenly over them."""
        total = 0
        for text in (result.text for result in m.results if result.text):
            step = max(len(text) // _SAMPLES, _SAMPLE_CHARS)
            sample = "".join([text[start : start + _SAMPLE_CHARS] for start in range(0, len(text), step)])
            total += self.text(sample) * len(text) // len(sample)
        return total

    def message(self, m: Message) -> int:
        """The whole cost of `m` in a prompt, apart from its `fields` and the `Opaque` among its parts."""
        total = 0
        for result in m.results:
            total += self.overhead + self.text(result.text)
            for item in result.media:
                total += self._image(item) if isinstance(item, Image) else self.opaque(item)
        if m.parts or m.calls or not m.results:
            total += self.overhead
        if m.name:
            total += 1 + self.text(m.name)
        # One more for each joint, since text parts may be sent apart or joined by line breaks.
        texts = [part for part in m.parts if isinstance(part, str)]
        total += sum(map(self.text, texts)) + max(0, len(texts) - 1)
        total += sum(self._image(part) for part in m.parts if isinstance(part, Image))
        for call in m.calls:
            total += self._family.call + 2 * self.text(call.name) + self.text(call.arguments)
        if len(m.calls) > 1:
            total += self._family.parallel
        return total

    def tools(self, schemas: list[Json]) -> int:
        """The cost of offering these Chat Completions tools. Never under that of their compact JSON."""
        if not schemas:
            return 0
        compact = self.text(json.dumps(schemas, ensure_ascii=False, separators=(",", ":")))
        if self._family.json_tools:
            spaced = self.text(json.dumps(schemas, ensure_ascii=False))
            return self._family.tools + max(compact, spaced)
        return max(compact, self._family.tools + declarations_cost(schemas, self.text))

    def opaque(self, o: Opaque) -> int:
        return self.fields(o.item) if o.attached else self.overhead + self.fields(o.item)

    def fields(self, item: Json) -> int:
        """Prices JSON of any shape: files by their kind, encrypted reasoning by its length, the rest as text."""
        total = 0
        words: list[str] = []
        pending: list[Any] = [item]
        while pending:
            node = pending.pop()
            if isinstance(node, list):
                pending += node
            elif isinstance(node, dict):
                for key, value in node.items():
                    cost = self._field(node, key, value)
                    if cost is None:
                        pending += (value, f"{key}:")
                    else:
                        total += cost
            else:
                words.append(str(node))
        return total + self.text("\n".join(words))

    def _field(self, owner: Json, key: str, value: object) -> int | None:
        """The cost of a field that the model does not read as text."""
        if key == "cache_control":
            return 0
        if not isinstance(value, str):
            return None
        kind = owner.get("type")
        if key in _ENCRYPTED_KEYS or (key == "data" and kind in _ENCRYPTED_TYPES):
            return len(value) // _ENCRYPTED_CHARS_PER_TOKEN
        if key == "signature":
            # It holds the full thinking, which is billed in place of the summary beside it.
            summary = owner.get("thinking") or owner.get("text")
            counted = self.text(summary) if isinstance(summary, str) else 0
            return max(len(value) // _ENCRYPTED_CHARS_PER_TOKEN - counted, 0)
        if data_url := media.split_data_url(value):
            return self._file(data_url[0], value[data_url[1] :])
        if (key == "data" and "format" in owner) or key == "input_audio":
            return self._file("audio/", value)
        if key == "file_data" or (key == "data" and kind == "base64"):
            return self._file(str(owner.get("media_type")), value)
        if key == "result" and kind == "image_generation_call":
            return self._file("image/", value)
        if key == "image_url" or (key == "file_id" and kind in ("input_image", "computer_screenshot")):
            return self._image(Image(""))
        if key in ("file_id", "file_url", "document_url") or (key == "url" and kind == "url"):
            # Only the provider can see what is behind a reference.
            return max(media.PDF_PAGE, self._image(Image("")) if kind in ("file", "url") else 0)
        return None

    def _image(self, image: Image) -> int:
        data_url = media.split_data_url(image.url)
        size = media.image_size(image.url, data_url[1]) if data_url else None
        return self._family.image(size, image.detail) + self._family.image_frame

    def _file(self, media_type: str, payload: str) -> int:
        if media_type.startswith("image/"):
            return self._family.image(media.image_size(payload), "") + self._family.image_frame
        data = media.decode(payload)
        if b"%PDF-" in data[:1024]:
            return media.pdf(data)
        if media_type.startswith("audio/") and data:
            return media.audio(data)
        try:
            return self.text(data.decode() or payload)
        except UnicodeDecodeError:
            return len(data)


@lru_cache(maxsize=256)
def meter_for(model: str, tokenizer_file: Path | None = None) -> Meter:
    """The meter for a model's name. The first one to need a vocabulary loads it."""
    with _loading:
        return Meter(family_of(model), tokenizer_file)
