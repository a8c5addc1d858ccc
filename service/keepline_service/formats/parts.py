"""Reads the parts of a message's content, and tells which API each was written for."""

from collections.abc import Iterable, Sequence
from typing import Any

from keepline_service.errors import InvalidError
from keepline_service.formats.frameworks import is_vercel_part
from keepline_service.formats.values import optional, other_fields, required
from keepline_service.model import Api, Image, Json, Opaque, Part

_TEXT_FIELD = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
REASONING_TYPES = ("thinking", "redacted_thinking", "reasoning")
_ANTHROPIC_ENDINGS = ("tool_use", "tool_result", "_upload", "redacted_thinking", "compaction", "_addition", "_removal")
_MISTRAL_TYPES = ("reference", "document_url", "resource", "resource_link")
_CHAT_TYPES = ("file", "audio", "video")
# How each kind of picture begins in Base64.
_IMAGE_TYPES = {"iVBORw0KGgo": "png", "/9j/": "jpeg", "R0lGOD": "gif", "UklGR": "webp"}
# Keepline places the marks for the prompt cache itself, since a request may have only four.
CACHE_MARK = "cache_control"


def blocks_of(content: Any) -> list[Json]:
    if content is None:
        return []
    blocks = [content] if isinstance(content, str) else content
    if not isinstance(blocks, list) or not all(isinstance(block, dict | str) for block in blocks):
        raise InvalidError('"content" must be a string, null or a list of parts; send other JSON as a string')
    return [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]


def api_of(blocks: Iterable[Json]) -> Api | None:
    """The API that the first telling block was written for."""
    return next(filter(None, map(_api_of, blocks)), None)


def read_part(block: Json, api: Api | None, *, from_model: bool = False) -> list[Part]:
    """The part, and then what is attached to it. `api` is that of the message, if anything shows it."""
    kind, api = required(block, "type", str), _api_of(block) or api
    known: tuple[str, ...]
    if kind in _TEXT_FIELD:
        part: Part = required(block, _TEXT_FIELD[kind], str)
        known = (_TEXT_FIELD[kind],)
    elif image := _image(block, kind):
        part, known = image, ("image_url", "detail", "source")
    else:
        # A Chat Completions reply has no blocks, so a new kind from a model is Anthropic's. Claude signs its thinking.
        if api is None and kind == "thinking":
            api = "mistral"
        api = api or ("anthropic" if from_model else "chat")
        item = {key: value for key, value in block.items() if key != CACHE_MARK}
        return [Opaque(api, item, kind in REASONING_TYPES), *_cache_mark(block)]
    # Most blocks have only their type and their content.
    if len(block) == 2:
        return [part]
    fields = other_fields(block, ("type", CACHE_MARK, *known))
    # Providers write their fields in snake case, and frameworks for JavaScript in camel case.
    api = (api or "chat") if all(key.islower() for key in fields) else "other"
    return [part, *([Opaque(api, fields, attached=True)] if fields else []), *_cache_mark(block)]


def without_attached(parts: Sequence[Part]) -> tuple[Part, ...]:
    return tuple([part for part in parts if not (isinstance(part, Opaque) and part.attached)])


def bare_images(images: Any) -> list[Image]:
    """Ollama's pictures, which are Base64 with no media type. Empty unless every one is recognised."""
    found = [
        Image(f"data:image/{name};base64,{data}")
        for data in (images if isinstance(images, list) else ())
        for opening, name in _IMAGE_TYPES.items()
        if isinstance(data, str) and data.startswith(opening)
    ]
    return found if found and len(found) == len(images) else []


def _cache_mark(block: Json) -> list[Opaque]:
    return [Opaque("other", {CACHE_MARK: block[CACHE_MARK]}, attached=True)] if block.get(CACHE_MARK) else []


def _image(block: Json, kind: str) -> Image | None:
    if kind in ("image_url", "input_image"):
        image = block.get("image_url")
        if isinstance(image, dict):
            return Image(required(image, "url", str), optional(image, "detail", str, ""))
        if isinstance(image, str):
            return Image(image, optional(block, "detail", str, ""))
    source = optional(block, "source", dict, {}) if kind == "image" else {}
    if source.get("type") == "base64":
        return Image(f"data:{required(source, 'media_type', str)};base64,{required(source, 'data', str)}")
    return Image(required(source, "url", str)) if source.get("type") == "url" else None


def _api_of(block: Json) -> Api | None:
    kind = str(block.get("type"))
    if kind == "text":
        return "anthropic" if block.get("citations") else None
    if kind == "reasoning" or is_vercel_part(block):
        return "other"
    if kind == "thinking":
        if isinstance(block.get("thinking"), list) or "closed" in block:
            return "mistral"
        return "anthropic" if "signature" in block else None
    if kind == "tool_reference":
        return "anthropic" if "tool_name" in block else "mistral"
    if "source" in block or kind.endswith(_ANTHROPIC_ENDINGS):
        return "anthropic"
    if kind in _MISTRAL_TYPES or (kind == "file" and "file_id" in block) or isinstance(block.get("input_audio"), str):
        return "mistral"
    if kind in _CHAT_TYPES or kind.endswith("_url") or "input_audio" in block:
        return "chat"
    return "responses" if kind.startswith(("input_", "output_")) else None
