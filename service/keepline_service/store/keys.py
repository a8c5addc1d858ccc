"""API keys. Only a hash of each is stored."""

import sqlalchemy as sa

from keepline_service.store.database import Query, arg
from keepline_service.store.schema import api_keys

k = api_keys.c

add = Query(sa.insert(api_keys).values(id=arg("id"), tenant=arg("tenant"), name=arg("name"), digest=arg("digest")))
every = Query(sa.select(api_keys).order_by(k.created_at))
revoke = Query(
    sa.update(api_keys)
    .where(k.id == arg("key_id"))
    .values(revoked_at=sa.func.coalesce(k.revoked_at, sa.func.now()))
    .returning(k.id)
)
any_key = Query(sa.select(sa.exists().select_from(api_keys)))
tenant_of = Query(sa.select(k.tenant).where(k.id == arg("id"), k.digest == arg("digest"), k.revoked_at.is_(None)))
