"""API keys: making them, and turning one into its tenant."""

import asyncio
import secrets
import time
from hashlib import sha256

from cachetools import LRUCache

from keepline_service.errors import UnauthenticatedError
from keepline_service.store import keys
from keepline_service.store.database import Db

# The tenant of a server that has no keys.
DEFAULT_TENANT = "default"
# How long a replica trusts what it last read. Changing a key waits this long, so it is then in force.
_TRUSTED_SECONDS = 1.0


class Gate:
    def __init__(self, db: Db, *, may_be_open: bool) -> None:
        self._db = db
        self._may_be_open = may_be_open
        self._trusted: LRUCache[str, tuple[float, str]] = LRUCache(10_000)

    async def is_open(self) -> bool:
        """Revoked keys count, so that revoking the last one does not open the door."""
        return self._may_be_open and not (await keys.any_key(self._db))[0][0]

    async def tenant(self, key: str) -> str:
        now = time.monotonic()
        until, tenant = self._trusted.get(key, (0, ""))
        if now < until:
            return tenant
        if not key and await self.is_open():
            tenant = DEFAULT_TENANT
        elif not key:
            raise UnauthenticatedError("This server needs an API key. Make one with `keepline keys create`.")
        elif key.isprintable() and (row := await keys.tenant_of.one(self._db, id=key[3:11], digest=_digest(key))):
            tenant = row[0]
        else:
            raise UnauthenticatedError("The API key is unknown or revoked. Check it with `keepline keys list`.")
        self._trusted[key] = (now + _TRUSTED_SECONDS, tenant)
        return tenant


async def create_key(db: Db, tenant: str, name: str) -> str:
    key_id = secrets.token_hex(4)
    key = f"kl_{key_id}_{secrets.token_urlsafe(32)}"
    ((had_keys,),) = await keys.any_key(db)
    await keys.add(db, id=key_id, tenant=tenant, name=name, digest=_digest(key))
    await asyncio.sleep(0 if had_keys else _TRUSTED_SECONDS)
    return key


async def revoke_key(db: Db, key_id: str) -> bool:
    revoked = bool(await keys.revoke(db, key_id=key_id))
    await asyncio.sleep(_TRUSTED_SECONDS if revoked else 0)
    return revoked


def _digest(key: str) -> bytes:
    """A key is 256 random bits, so it needs no slow hash."""
    return sha256(key.encode()).digest()
