"""Writing and reading templates. A write touches no session: each finds the new version in its next statement."""

from functools import partial

from keepline_service import limits
from keepline_service.context.config import BuildConfig
from keepline_service.errors import ConflictError, InvalidError, NotFoundError
from keepline_service.memory.checked_settings import checked, work_of_checking
from keepline_service.memory.core import Memory
from keepline_service.memory.pacing import offload
from keepline_service.memory.settings import as_stored, overlaid, read_layer, read_settings, without_blanks
from keepline_service.model import Json
from keepline_service.store import templates
from keepline_service.store.database import Db, Row

# Sessions keep copies of these for expiry and for the user's indexes, which a new version could not reach.
_FIXED = ("ttl_seconds", "gives_memory", "takes_memory")


async def get(db: Db, tenant: str, name: str, version: int = 0) -> Row:
    """That version, or the latest."""
    query = templates.at_version if version else templates.latest
    if row := await query.one(db, tenant=tenant, name=name, version=version):
        return row
    missing = f"version {version} of a template" if version else "template"
    raise NotFoundError(f"There is no {missing} {name!r}. Check the name and the API key.", reason="TEMPLATE_NOT_FOUND")


async def put(
    memory: Memory, tenant: str, name: str, changes: Json, *, replace: bool, expected: int | None
) -> tuple[Row, bool]:
    """Returns the latest version, and whether this call made it. With `replace`, nothing is kept from the last."""
    while True:
        last = await templates.latest.one(memory.pool, tenant=tenant, name=name)
        version, old_json = (last["version"], last["settings"]) if last else (0, None)
        size = work_of_checking(changes) + len(old_json or "")
        new_json = await offload(size, partial(_next_version, memory, old_json, changes, replace))
        # Before `expected`, so that the retry of a write that succeeded does not fail.
        if last and new_json == old_json:
            return last, False
        if expected is not None and expected != version:
            raise ConflictError(
                f"The template is at version {version}, not {expected}: someone else wrote first. Nothing was stored.",
                revision=version,
            )
        if row := await templates.add.one(
            memory.pool, tenant=tenant, name=name, version=version + 1, settings=new_json
        ):
            return row, True


async def restore(memory: Memory, tenant: str, name: str, version: int, expected: int | None) -> tuple[Row, bool]:
    """Makes a new version with the settings of an earlier one."""
    earlier = await get(memory.pool, tenant, name, version)
    return await put(memory, tenant, name, read_layer(earlier["settings"]), replace=True, expected=expected)


def _next_version(memory: Memory, old_json: str | None, changes: Json, replace: bool) -> str:
    old = read_settings(old_json or "{}")
    layer = without_blanks(overlaid({} if replace else read_layer(old_json or "{}"), changes))
    settings = checked(layer, old)
    for name in _FIXED:
        if old_json and getattr(settings, name) != getattr(old, name):
            raise InvalidError(
                f"{name} is fixed by a template's first version, and is {getattr(old, name)} in this one. "
                "Set it on the sessions, or make a template with another name."
            )
    new_json = as_stored(layer, settings)
    limits.at_most(len(new_json), limits.SETTINGS_CHARS, "characters in settings")
    BuildConfig.of(settings, [], memory.meters(settings.model)).check_pins()
    return new_json
