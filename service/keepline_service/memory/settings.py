"""Settings in layers: the defaults, then a template's, then a session's own.

A layer holds only the settings that were given, so one that is set to its default value still hides the layer below.
"""

from collections.abc import Collection
from typing import NamedTuple

import msgspec

from keepline_service.context.config import BuildConfig
from keepline_service.errors import InvalidError
from keepline_service.formats import to_json
from keepline_service.model import Json, Settings
from keepline_service.store.database import Row

read_settings = msgspec.json.Decoder(Settings).decode
read_layer = msgspec.json.Decoder(Json).decode
# In these an empty text removes an entry.
NAMED_TEXTS = ("blocks", "projections")
# These are merged entry by entry. Any other setting is replaced whole.
MAPS = (*NAMED_TEXTS, "shares")
# The worker is called when the history past the watermark takes this share of the room.
_DUE_SHARE = 0.6


class Template(NamedTuple):
    """One version of a template. Version 0 stands for no template."""

    name: str = ""
    version: int = 0
    layer_json: str = "{}"

    @classmethod
    def followed_by(cls, session: Row) -> "Template":
        """From a row with the columns `store.templates.FOLLOWED`."""
        if not session["template"]:
            return cls()
        return cls(session["template"], session["template_version"], session["template_settings"])

    def under(self, own_json: str) -> str:
        """The settings in force in a session with that layer of its own, for `read_settings`."""
        if not self.version:
            return own_json
        return to_json(without_blanks(overlaid(read_layer(self.layer_json), read_layer(own_json))))


def in_force(session: Row) -> Settings:
    """From a row with `settings` and the columns `store.templates.FOLLOWED`."""
    return read_settings(Template.followed_by(session).under(session["settings"]))


def due_tokens(config: BuildConfig) -> int:
    return int(config.room * _DUE_SHARE)


def overlaid(lower: Json, upper: Json) -> Json:
    maps = {name: dict(sorted((lower.get(name, {}) | upper[name]).items())) for name in MAPS if name in upper}
    return dict(sorted((lower | upper | maps).items()))


def without_blanks(layer: Json) -> Json:
    texts = {name: {key: text for key, text in layer[name].items() if text} for name in NAMED_TEXTS if name in layer}
    return {name: value for name, value in (layer | texts).items() if value or name not in MAPS}


def without(layer: Json, names: Collection[str]) -> Json:
    if unknown := sorted(set(names) - set(Settings.__struct_fields__)):
        raise InvalidError(f"inherit: {unknown[0][:80]!r} is not one of {', '.join(Settings.__struct_fields__)}")
    return {name: value for name, value in layer.items() if name not in names}


def as_stored(layer: Json, settings: Settings) -> str:
    """`settings` were checked with `layer` on top, and so have its values in their one spelling."""
    return to_json({name: value if name in MAPS else getattr(settings, name) for name, value in layer.items()})
