"""Every operation, written once. `_client.py` makes a blocking and an async method of each."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any, Literal, TypeVar

import msgspec
from google.protobuf.message import Message

from keepline._errors import KeeplineError
from keepline._transport import Call
from keepline._types import (
    Context,
    Fact,
    FactId,
    FlaggedReply,
    Hit,
    Json,
    Kind,
    Mode,
    Profile,
    StoredMessage,
    Usage,
    Verdict,
)
from keepline.v1 import memory_pb2 as pb

M = TypeVar("M", bound=Message)

_PAGE = 1000


def open_session(session_id: str, given: Json) -> Call[None]:
    request = _message(
        pb.OpenSessionRequest,
        session_id=session_id,
        user_id=given.pop("user_id", None),
        unpin_seqs=given.pop("unpin", None),
        expected_revision=given.pop("expected_revision", None),
        template=given.pop("template", None),
        inherit=_names(given.pop("inherit", None)),
        settings=_settings(given),
    )
    return Call("OpenSession", request, lambda _: None)


def info(session_id: str, /) -> Call[pb.Session]:
    """The session's settings, counters and worker state."""
    return Call("GetSession", _message(pb.GetSessionRequest, session_id=session_id), lambda reply: reply.session)


def append(
    session_id: str,
    /,
    messages: Iterable[Any],
    *,
    request_id: str | None = None,
    expected_revision: int | None = None,
) -> Call[pb.Appended]:
    """Stores messages: dicts or SDK objects, in Chat Completions, Responses or Anthropic form."""
    request = _message(
        pb.AppendMessagesRequest,
        session_id=session_id,
        append=_batch(messages),
        request_id=request_id or _new_id(),
        expected_revision=expected_revision,
    )
    return Call("AppendMessages", request, lambda reply: reply.appended)


def build_context(
    session_id: str,
    /,
    append: Iterable[Any] | None = None,
    *,
    system: str | None = None,
    tools: Sequence[Any] | None = None,
    documents: Sequence[Mapping[str, Any]] | None = None,
    added_blocks: Sequence[Any] | None = None,
    max_input_tokens: int | None = None,
    model: str | None = None,
    mode: Mode | None = None,
    profile: Profile | None = None,
    trial: bool = False,
    request_id: str | None = None,
    expected_revision: int | None = None,
) -> Call[Context]:
    """Stores `append`, then builds the next prompt. Raises `BudgetError` if what is required cannot fit.

    `system`, `tools`, `max_input_tokens`, `model`, `mode` and `profile` replace the session's for this call only.
    `added_blocks` are content blocks that you will add to the request yourself. They are only counted.
    """
    request = _message(
        pb.BuildContextRequest,
        session_id=session_id,
        encoding=pb.ENCODING_JSON,
        expected_revision=expected_revision,
        max_input_tokens=max_input_tokens,
        model=model,
        mode=mode and _enum(pb.Mode, mode),
        profile=profile and _enum(pb.Profile, profile),
        trial=trial,
        request_id=(request_id or _new_id()) if append else None,
        added_blocks_json=_json(added_blocks) if added_blocks else None,
        system=system,
        tools_json=None if tools is None else _json(tools),
    )
    if append:
        request.append.CopyFrom(_batch(append))
    if documents is not None:
        request.documents.CopyFrom(_message(pb.Documents, items=[dict(document) for document in documents]))
    return Call("BuildContext", request, Context.of)


def messages(session_id: str, after_seq: int, page_size: int) -> Call[Iterable[StoredMessage]]:
    request = _message(
        pb.ListMessagesRequest,
        session_id=session_id,
        after_seq=after_seq,
        page_size=page_size,
        encoding=pb.ENCODING_JSON,
    )
    return Call("ListMessages", request, lambda page: map(StoredMessage.of, page.messages))


def facts(session_id: str, history: bool, own_only: bool) -> Call[Iterable[Fact]]:
    request = _message(
        pb.ListFactsRequest, session_id=session_id, include_history=history, own_only=own_only, page_size=_PAGE
    )
    return Call("ListFacts", request, lambda page: map(Fact.of, page.facts))


def put_fact(
    session_id: str,
    /,
    kind: Kind,
    key: str,
    value: str,
    *,
    about: str = "",
    quote: str = "",
    origin_seq: int = 0,
    supersedes: Fact | int = 0,
    outcome: Literal["superseded", "fulfilled", "cancelled", "active"] = "superseded",
    due: date | str | None = None,
    scope: Literal["session", "user"] | None = None,
    extractor: str = "operator",
    origin_date: str = "",
    request_id: str | None = None,
    expected_revision: int | None = None,
) -> Call[Fact]:
    """Adds a fact on an operator's authority. `outcome` is the new status of the fact that it `supersedes`."""
    old_id, old_session_id = _named(supersedes)
    request = _message(
        pb.PutFactRequest,
        session_id=session_id,
        kind=_enum(pb.FactKind, kind),
        key=key,
        value=value,
        about=about,
        quote=quote,
        origin_seq=origin_seq,
        supersedes_id=old_id,
        supersedes_session_id=old_session_id,
        outcome=_enum(pb.FactStatus, outcome),
        due=str(due or ""),
        scope=_enum(pb.FactScope, scope or "unspecified"),
        extractor=extractor,
        origin_date=origin_date,
        request_id=request_id or _new_id(),
        expected_revision=expected_revision,
    )
    return Call("PutFact", request, lambda reply: Fact.of(reply.fact))


def retract_fact(session_id: str, /, fact_id: Fact | int, *, expected_revision: int | None = None) -> Call[Fact]:
    """Withdraws a fact that `facts()` lists, given as itself or its `id`. It stays in the history."""
    number, home = _named(fact_id)
    request = _message(
        pb.RetractFactRequest,
        session_id=session_id,
        fact_id=number,
        fact_session_id=home,
        expected_revision=expected_revision,
    )
    return Call("RetractFact", request, lambda reply: Fact.of(reply.fact))


def consolidate(session_id: str, /, *, timeout: float = 600) -> Call[int]:
    """Turns every pending message into facts and summaries now. Returns the watermark."""
    return Call(
        "Consolidate",
        _message(pb.ConsolidateRequest, session_id=session_id),
        lambda reply: reply.consolidated_seq,
        timeout,
    )


def search(session_id: str, /, query: str, *, limit: int = 10, with_other_sessions: bool = False) -> Call[list[Hit]]:
    """The session's messages that best match the words; if asked, also what was said in the user's other sessions."""
    return _search(
        _message(
            pb.SearchMessagesRequest,
            session_id=session_id,
            query=query,
            page_size=limit,
            with_other_sessions=with_other_sessions,
        )
    )


def check_reply(session_id: str, /, draft: str, *, system: str | None = None) -> Call[Verdict]:
    """Checks a draft reply, or one sentence of it, before the user sees it. `system` is as in `build_context`."""
    return Call(
        "CheckReply", _message(pb.CheckReplyRequest, session_id=session_id, draft=draft, system=system), Verdict.of
    )


def rewind(
    session_id: str, /, seq: int, *, request_id: str | None = None, expected_revision: int | None = None
) -> Call[pb.RewindSessionResponse]:
    """Keeps messages 1 to `seq`, and undoes what the later ones caused."""
    request = _message(
        pb.RewindSessionRequest,
        session_id=session_id,
        seq=seq,
        request_id=request_id or _new_id(),
        expected_revision=expected_revision,
    )
    return Call("RewindSession", request, lambda reply: reply)


def fork(session_id: str, new_id: str, seq: int | None, request_id: str | None) -> Call[None]:
    request = _message(
        pb.ForkSessionRequest, session_id=session_id, new_session_id=new_id, seq=seq, request_id=request_id or _new_id()
    )
    return Call("ForkSession", request, lambda _: None)


def erase_message(session_id: str, /, seq: int, *, expected_revision: int | None = None) -> Call[bool]:
    """Removes one message's text and all that came from it. Returns False if that had been done before."""
    request = _message(pb.EraseMessageRequest, session_id=session_id, seq=seq, expected_revision=expected_revision)
    return Call("EraseMessage", request, lambda reply: reply.erased)


def delete(session_id: str, /, *, expected_revision: int | None = None) -> Call[bool]:
    """Erases the session. Returns whether there was one."""
    request = _message(pb.DeleteSessionRequest, session_id=session_id, expected_revision=expected_revision)
    return Call("DeleteSession", request, lambda reply: reply.deleted)


def sessions(user_id: str, query: str) -> Call[Iterable[pb.Session]]:
    return Call(
        "ListSessions", _message(pb.ListSessionsRequest, user_id=user_id, query=query), lambda page: page.sessions
    )


def promises(user_id: str, overdue: bool) -> Call[Iterable[Fact]]:
    request = _message(pb.ListPromisesRequest, user_id=user_id, overdue=overdue)
    return Call("ListPromises", request, lambda page: map(Fact.of, page.promises))


def flagged_replies(session_id: str, action: str | None) -> Call[Iterable[FlaggedReply]]:
    request = _message(pb.ListFlaggedRepliesRequest, session_id=session_id, action=action and _enum(pb.Action, action))
    return Call("ListFlaggedReplies", request, lambda page: map(FlaggedReply.of, page.replies))


def user_facts(user_id: str, everything: bool) -> Call[Iterable[Fact]]:
    request = _message(pb.ListUserFactsRequest, user_id=user_id, everything=everything, page_size=_PAGE)
    return Call("ListUserFacts", request, lambda page: map(Fact.of, page.facts))


def usage() -> Call[Iterable[Usage]]:
    return Call("ListUsage", pb.ListUsageRequest(), lambda page: map(Usage.of, page.days))


def put_template(name: str, given: Json, **options: Any) -> Call[pb.Template]:
    request = _message(pb.PutTemplateRequest, name=name, settings=_settings(given), **options)
    return Call("PutTemplate", request, lambda reply: reply.template)


def get_template(name: str, version: int | None) -> Call[pb.Template]:
    request = _message(pb.GetTemplateRequest, name=name, version=version)
    return Call("GetTemplate", request, lambda reply: reply.template)


def templates() -> Call[Iterable[pb.Template]]:
    return Call("ListTemplates", pb.ListTemplatesRequest(), lambda page: page.templates)


def template_versions(name: str) -> Call[Iterable[pb.Template]]:
    request = _message(pb.ListTemplateVersionsRequest, name=name)
    return Call("ListTemplateVersions", request, lambda page: page.templates)


def search_user(user_id: str, query: str, limit: int) -> Call[list[Hit]]:
    return _search(_message(pb.SearchMessagesRequest, user_id=user_id, query=query, page_size=limit))


def delete_user(user_id: str) -> Call[int]:
    return Call("DeleteUser", _message(pb.DeleteUserRequest, user_id=user_id), lambda reply: reply.deleted_sessions)


def _search(request: pb.SearchMessagesRequest) -> Call[list[Hit]]:
    return Call("SearchMessages", request, lambda reply: list(map(Hit.of, reply.hits)))


def _named(fact: Fact | int) -> tuple[int, str]:
    """A fact's number, and its session if that is known."""
    if isinstance(fact, Fact):
        return fact.id, fact.session_id
    return fact, fact.session_id if isinstance(fact, FactId) else ""


def _names(given: Sequence[str] | None) -> Sequence[str] | None:
    return [given] if isinstance(given, str) else given


def _new_id() -> str:
    return secrets.token_hex(12)


def _plain(value: Any) -> Any:
    """The openai and anthropic SDKs' objects are Pydantic models."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{type(value).__name__} is not JSON")


_encode = msgspec.json.Encoder(enc_hook=_plain).encode


def _json(value: Any) -> str:
    try:
        return _encode(value).decode()
    except (TypeError, ValueError, RecursionError) as error:
        raise KeeplineError(f"This cannot be sent as JSON, so nothing was stored: {error}") from None


def _batch(messages: Any) -> pb.Batch:
    one = isinstance(messages, Mapping | str) or hasattr(messages, "model_dump")
    return pb.Batch(messages_json=_json([messages] if one else list(messages)))


def _enum(enum: Any, name: str) -> Any:
    prefix = enum.Name(0).removesuffix("UNSPECIFIED")
    try:
        return enum.Value(prefix + name.upper().replace("-", "_"))
    except ValueError:
        known = ", ".join(key.removeprefix(prefix).lower() for key in enum.keys()[1:])
        raise KeeplineError(f"{enum.DESCRIPTOR.name} {name!r} is not one of: {known}") from None


def _message(kind: type[M], /, **fields: Any) -> M:
    try:
        return kind(**fields)
    except UnicodeEncodeError as error:
        near = error.object[max(error.start - 20, 0) : error.start + 20]
        raise KeeplineError(f"{near!r} is not UTF-8 text: it has a lone surrogate. Nothing was stored.") from None
    except (TypeError, ValueError) as error:
        raise KeeplineError(f"Invalid {kind.DESCRIPTOR.name.lower()}: {error}") from None


def _settings(given: Json) -> pb.Settings:
    fields = {name: value for name, value in given.items() if value is not None}
    for name, enum in (("mode", pb.Mode), ("profile", pb.Profile), ("recall", pb.RecallMode)):
        if name in fields:
            fields[name] = _enum(enum, fields[name])
    for name in ("tools", "state"):
        if name in fields:
            fields[f"{name}_json"] = _json(fields.pop(name))
    if "guards" in fields:
        fields["guards"] = {"items": [dict(guard) for guard in fields["guards"]]}
    if "fact_rules" in fields:
        rules = [{**rule, "kind": _enum(pb.FactKind, rule.get("kind", "entity"))} for rule in fields["fact_rules"]]
        fields["fact_rules"] = {"items": rules}
    if "fact_types" in fields:
        fields["fact_types"] = {"items": list(map(_fact_type, fields["fact_types"]))}
    return _message(pb.Settings, **fields)


def _fact_type(given: Mapping[str, Any]) -> Json:
    if not isinstance(given, Mapping):
        raise KeeplineError('fact_types is a list of dicts, each with a "key" and a "description".')
    enums = {"kind": pb.FactKind, "scope": pb.FactScope, "priority": pb.FactPriority}
    return {**given} | {name: _enum(enum, str(given.get(name) or "unspecified")) for name, enum in enums.items()}
