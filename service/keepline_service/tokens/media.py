"""What pictures, PDFs and audio cost. Nothing here fetches a URL."""

import io
import re
import zlib
from binascii import a2b_base64
from collections.abc import Callable
from math import ceil

import imagesize

Size = tuple[int, int]
# Takes the size, which is None when unknown, and the `detail` setting.
ImageRule = Callable[[Size | None, str], int]

# Anthropic's upper figure for a page's text, plus the picture of the page that goes with it.
PDF_PAGE = 3000 + 1600
# Gemini's rate, which is the highest.
_AUDIO_PER_SECOND = 32
# 32 kbit/s, the lowest rate of ordinary MP3. A lower rate means more seconds in the same bytes.
_AUDIO_BYTES_PER_SECOND = 4000

_PAGE = re.compile(rb"/Type\s*/Page\b")
_OBJECT_STREAM = re.compile(rb"/ObjStm\b.{0,256}?stream\r?\n", re.S)
_INFLATE_LIMIT = 1 << 24
# JPEG's limit. A header can claim any size, even an infinite one.
_MAX_SIDE = 65_535


def tiles(base: int, per_tile: int) -> ImageRule:
    """OpenAI: shrink to fit 2048×2048, then to a short side of 768, and count 512-pixel tiles."""

    def cost(size: Size | None, detail: str) -> int:
        if detail == "low":
            return base
        short, long = sorted(size or (768, 2048))
        scale = min(1, 2048 / long, 768 / short)
        return base + per_tile * _cells(short * scale, long * scale, 512)

    return cost


def patches(multiplier: float, most: int = 1536) -> ImageRule:
    """OpenAI: count 32-pixel patches. No discount for `detail: low` is documented."""

    def cost(size: Size | None, detail: str) -> int:
        return ceil(multiplier * (min(most, _cells(*size, 32)) if size else most))

    return cost


def detailed_patches(auto: str, most_original: int | None) -> ImageRule:
    """OpenAI from gpt-5.4 on, where `detail` sets the most patches. `auto` names the level that it means."""

    def cost(size: Size | None, detail: str) -> int:
        level = detail if detail in ("low", "high", "original") else auto
        most = {"low": 256, "high": 2500}.get(level, most_original)
        # With no limit there is no worst case, and the last limit that there was stands in.
        cells = _cells(*size, 32) if size else 10_000
        return ceil(1.2 * min(cells, most or cells))

    return cost


def claude(long_edge: int, most: int) -> ImageRule:
    """Anthropic has stated both a token for 750 pixels and one for a 28-pixel patch. The higher counts."""

    def cost(size: Size | None, detail: str) -> int:
        if size is None:
            return most
        scale = min(1, long_edge / max(size))
        width, height = size[0] * scale, size[1] * scale
        return min(most, max(ceil(width * height / 750), _cells(width, height, 28)))

    return cost


def gemini(least: int) -> ImageRule:
    """258 for each tile. A tile's side is two thirds of the short side, between 256 and 768 pixels."""

    def cost(size: Size | None, detail: str) -> int:
        short, long = sorted(size or (3072, 3072))
        if long <= 384:
            return least
        scale = min(1, 3072 / long)
        side = min(768, max(256, int(short * scale / 1.5)))
        return max(least, 258 * _cells(short * scale, long * scale, side))

    return cost


def _cells(width: float, height: float, side: int) -> int:
    # Rounding keeps 2048.0000001 from opening another cell.
    return ceil(max(1, round(width)) / side) * ceil(max(1, round(height)) / side)


def split_data_url(url: str) -> tuple[str, int] | None:
    """The media type of a Base64 data URL, and where its payload starts."""
    mark = url.find(";base64,", 0, 256) if url.startswith("data:") else -1
    return (url[5:mark], mark + 8) if mark > 0 else None


def decode(payload: str) -> bytes:
    """Reads Base64 that may be wrapped, unpadded or cut short. Anything else is empty."""
    # Surplus padding is ignored. One character left over after the last group is not.
    for end in (None, -1):
        try:
            return a2b_base64(payload[:end] + "==")
        except ValueError:
            continue
    return b""


def image_size(text: str, start: int = 0) -> Size | None:
    """The size of the picture whose Base64 begins at `start`."""
    # Most headers are in the first bytes. A JPEG's can follow thumbnails and colour profiles.
    for length in (1 << 10, 1 << 17, 1 << 21):
        width, height = imagesize.get(io.BytesIO(decode(text[start : start + length])), exif_rotation=False)
        if 1 <= width <= _MAX_SIDE and 1 <= height <= _MAX_SIDE:
            return int(width), int(height)
        if start + length >= len(text):
            break
    return None


def pdf(data: bytes) -> int:
    pages = len(_PAGE.findall(data))
    allowance = _INFLATE_LIMIT
    for stream in _OBJECT_STREAM.split(data)[1:]:
        try:
            objects = zlib.decompressobj().decompress(stream, allowance)
            pages += len(_PAGE.findall(objects))
            allowance -= len(objects)
        except zlib.error:
            # It may have inflated the whole allowance before it failed.
            allowance //= 2
        if allowance <= 0:
            break
    # Encryption hides the pages. A page of plain text takes about 4 KB.
    return PDF_PAGE * (pages or len(data) // 4096 + 1)


def audio(data: bytes) -> int:
    is_wav = data[:4] == b"RIFF" and data[8:16] == b"WAVEfmt "
    rate = int.from_bytes(data[28:32], "little") if is_wav else 0
    return _AUDIO_PER_SECOND * ceil(len(data) / (rate or _AUDIO_BYTES_PER_SECOND))
