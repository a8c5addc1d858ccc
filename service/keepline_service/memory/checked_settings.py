"""Refuses settings that cannot work, whether a session or a template is given them."""

import re
from collections.abc import Sequence

import msgspec

from keepline_service import limits
from keepline_service.context.projection import validate_projection
from keepline_service.errors import InvalidError
from keepline_service.facts.patterns import validate
from keepline_service.facts.types import REMARK, UPDATE, fact_types
from keepline_service.formats import to_json
from keepline_service.memory.tool_schemas import with_tools_read
from keepline_service.model import FactType, Json, Settings

# A few characters of these can take long to compile, so they never do it on the event loop.
_COMPILED = ("guards", "fact_rules", "projections")
_TYPE_KEY = re.compile("[a-z][a-z0-9_]{0,63}")


def work_of_checking(changes: Json) -> int:
    """As a number of characters, for `offload`."""
    size = len(to_json(changes))
    return size + limits.INLINE_CHARS if any(changes.get(name) for name in _COMPILED) else size


def checked(layer: Json, old: Settings) -> Settings:
    """The defaults with `layer` on top. `old` are the settings that these will replace."""
    for name in ("guards", "fact_rules", "blocks", "projections"):
        limits.at_most(len(layer.get(name, ())), limits.RULES, name)
    limits.at_most(len(layer.get("fact_types", ())), limits.FACT_TYPES, "fact_types")
    try:
        settings = msgspec.convert(layer, Settings)
    except msgspec.ValidationError as error:
        raise InvalidError(f"settings: {error}") from None
    limits.check_id(settings.model, "model")
    if settings.budget < 1:
        raise InvalidError("reserve_output_tokens leaves no room in context_window")
    # What is stored already stays usable, even if it was stored under wider limits.
    validate(
        settings.fact_rules if settings.fact_rules != old.fact_rules else (),
        settings.guards if settings.guards != old.guards else (),
    )
    _check_fact_types(settings.fact_types)
    for tool_name, expression in settings.projections.items():
        if expression != old.projections.get(tool_name):
            validate_projection(expression)
    return with_tools_read(settings)


def _check_fact_types(custom: Sequence[FactType]) -> None:
    built_in = fact_types().by_key
    for index, one in enumerate(custom):
        where = f"fact_types[{index}]"
        if not _TYPE_KEY.fullmatch(one.key):
            raise InvalidError(f'{where}: give a key like "seat_class": up to 64 of a-z, 0-9 and _, a letter first')
        if any(earlier.key == one.key for earlier in custom[:index]):
            raise InvalidError(f"{where}: the key {one.key!r} is given twice")
        if one.key in (UPDATE, REMARK):
            raise InvalidError(f"{where}: the key {one.key!r} is reserved for corrections; choose another")
        if one.key in built_in and (kind := built_in[one.key].kind) != one.kind:
            raise InvalidError(f"{where}: {one.key!r} is a built-in type of kind {kind!r}; keep that kind or rename it")
        limits.at_most(len(one.description), limits.DESCRIPTION_CHARS, f"characters in {where}.description")
        if not one.description.strip() or not one.description.isprintable():
            raise InvalidError(f"{where}: give a description of one line, which tells the extractor what to look for")
