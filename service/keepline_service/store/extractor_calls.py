"""The extractor's calls and tokens, for each session and model."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from keepline_service.store import usage
from keepline_service.store.database import Db, Query, arg
from keepline_service.store.schema import extractor_calls, sessions

_COUNTS = ("calls", "input_tokens", "output_tokens")
# The session may have been deleted during the call. Then nothing is selected, and nothing is written.
_row = (
    sa.select(sessions.c.pk, arg("model", sa.Text), *(arg(name, sa.BigInteger) for name in _COUNTS))
    .where(sessions.c.pk == arg("pk"))
    .with_for_update(read=True, key_share=True)
)
_insert = insert(extractor_calls).from_select(["session_pk", "model", *_COUNTS], _row)
_add = Query(
    _insert.on_conflict_do_update(
        index_elements=["session_pk", "model"],
        set_={name: extractor_calls.c[name] + _insert.excluded[name] for name in _COUNTS},
    )
)


async def add(db: Db, pk: int, model: str, calls: int, input_tokens: int, output_tokens: int) -> None:
    if calls:
        await _add(db, pk=pk, model=model, calls=calls, input_tokens=input_tokens, output_tokens=output_tokens)
        tokens = {"extractor_input_tokens": input_tokens, "extractor_output_tokens": output_tokens}
        await usage.add(db, [{"pk": pk, "extractor_calls": calls, **tokens}])
