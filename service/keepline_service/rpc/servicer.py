"""Each RPC: read the request, call one operation, write the response."""

from datetime import date

import msgspec
from msgspec.structs import asdict

from keepline.v1 import memory_pb2 as pb
from keepline_service import limits
from keepline_service.errors import InvalidError
from keepline_service.formats import to_json
from keepline_service.limits import check_id
from keepline_service.memory import (
    appending,
    building,
    checking,
    consolidation,
    curating,
    erasure,
    forgetting,
    forking,
    listing,
    opening,
    rewinding,
    searching,
    templates,
    tools,
)
from keepline_service.memory.core import Memory
from keepline_service.memory.pacing import offload
from keepline_service.model import Document, Json, Proposal, Ref, Subject
from keepline_service.rpc import convert, enums
from keepline_service.rpc.messages import read_batch, typed, typed_stored
from keepline_service.rpc.paging import MAX_POSITION, dated_position, page_size, position
from keepline_service.store import finding, flagged, usage
from keepline_service.store import messages as message_store
from keepline_service.store import templates as template_store
from keepline_service.store.database import PAST_ANY_ID

# Copying a stored message is light work beside reading one, so it takes this much more to leave the event loop.
_BYTES_PER_CHAR_OF_WORK = 8

_Conditional = (
    pb.OpenSessionRequest
    | pb.DeleteSessionRequest
    | pb.RewindSessionRequest
    | pb.EraseMessageRequest
    | pb.AppendMessagesRequest
    | pb.BuildContextRequest
    | pb.PutFactRequest
    | pb.RetractFactRequest
)


def _ref(tenant: str, session_id: str) -> Ref:
    return Ref(tenant, check_id(session_id, "session_id"))


def _expected(request: _Conditional) -> int | None:
    return request.expected_revision if request.HasField("expected_revision") else None


def _request_id(value: str) -> str:
    return check_id(value, "request_id", required=False)


def _fact_name(fact_id: int, session_id: str, field: str) -> curating.FactName:
    return curating.FactName(fact_id, check_id(session_id, field, required=False))


async def _changes(settings: pb.Settings) -> Json:
    size = settings.ByteSize()
    limits.at_most(size, limits.SETTINGS_CHARS, "bytes of settings")
    return await offload(size, lambda: convert.changes(settings))


class Servicer:
    """The tenant comes from the caller's key, never from the request."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    async def OpenSession(self, request: pb.OpenSessionRequest, tenant: str) -> pb.OpenSessionResponse:
        template = check_id(request.template, "template", required=False) if request.HasField("template") else None
        row, created = await opening.open_session(
            self._memory,
            _ref(tenant, request.session_id),
            check_id(request.user_id, "user_id", required=False),
            await _changes(request.settings),
            set(request.unpin_seqs),
            _expected(request),
            template=template,
            inherit=set(request.inherit),
        )
        return pb.OpenSessionResponse(session=convert.session(row), created=created)

    async def GetSession(self, request: pb.GetSessionRequest, tenant: str) -> pb.GetSessionResponse:
        return pb.GetSessionResponse(session=convert.session(await self._memory.find(_ref(tenant, request.session_id))))

    async def ListSessions(self, request: pb.ListSessionsRequest, tenant: str) -> pb.ListSessionsResponse:
        size, (_, before) = page_size(request.page_size), position(request.page_token, PAST_ANY_ID)
        user_id, query = (check_id(getattr(request, name), name, required=False) for name in ("user_id", "query"))
        rows = await finding.page(self._memory.pool, tenant, user_id, query, before, size + 1)
        token = str(rows[size - 1]["pk"]) if len(rows) > size else ""
        return pb.ListSessionsResponse(sessions=map(convert.session, rows[:size]), next_page_token=token)

    async def PutTemplate(self, request: pb.PutTemplateRequest, tenant: str) -> pb.PutTemplateResponse:
        name = check_id(request.name, "name")
        expected = request.expected_version if request.HasField("expected_version") else None
        if not request.HasField("restore_version"):
            changes = await _changes(request.settings)
            row, new = await templates.put(
                self._memory, tenant, name, changes, replace=request.replace, expected=expected
            )
        elif request.restore_version < 1 or request.settings.ByteSize():
            raise InvalidError("restore_version must be 1 or more, and cannot be given together with settings")
        else:
            row, new = await templates.restore(self._memory, tenant, name, request.restore_version, expected)
        return pb.PutTemplateResponse(template=convert.template(row), changed=new)

    async def GetTemplate(self, request: pb.GetTemplateRequest, tenant: str) -> pb.GetTemplateResponse:
        row = await templates.get(self._memory.pool, tenant, check_id(request.name, "name"), request.version)
        return pb.GetTemplateResponse(template=convert.template(row))

    async def ListTemplates(self, request: pb.ListTemplatesRequest, tenant: str) -> pb.ListTemplatesResponse:
        size, after = page_size(request.page_size), check_id(request.page_token, "page_token", required=False)
        rows = await template_store.page(self._memory.pool, tenant=tenant, after=after, limit=size + 1)
        token = rows[size - 1]["name"] if len(rows) > size else ""
        return pb.ListTemplatesResponse(templates=map(convert.template, rows[:size]), next_page_token=token)

    async def ListTemplateVersions(
        self, request: pb.ListTemplateVersionsRequest, tenant: str
    ) -> pb.ListTemplateVersionsResponse:
        pool, name, size = self._memory.pool, check_id(request.name, "name"), page_size(request.page_size)
        before = position(request.page_token)[1] or (await templates.get(pool, tenant, name))["version"] + 1
        rows = await template_store.page_of_versions(pool, tenant=tenant, name=name, before=before, limit=size + 1)
        token = str(rows[size - 1]["version"]) if len(rows) > size else ""
        return pb.ListTemplateVersionsResponse(templates=map(convert.template, rows[:size]), next_page_token=token)

    async def DeleteSession(self, request: pb.DeleteSessionRequest, tenant: str) -> pb.DeleteSessionResponse:
        deleted = await erasure.delete_session(self._memory, _ref(tenant, request.session_id), _expected(request))
        return pb.DeleteSessionResponse(deleted=deleted)

    async def RewindSession(self, request: pb.RewindSessionRequest, tenant: str) -> pb.RewindSessionResponse:
        ref = _ref(tenant, request.session_id)
        if not request.HasField("seq"):
            raise InvalidError("seq is required: the last message to keep, or 0 to keep none")
        request_id = _request_id(request.request_id)
        removed, revision = await rewinding.rewind(self._memory, ref, request.seq, request_id, _expected(request))
        return pb.RewindSessionResponse(removed=removed, revision=revision)

    async def ForkSession(self, request: pb.ForkSessionRequest, tenant: str) -> pb.ForkSessionResponse:
        ref, new_id = _ref(tenant, request.session_id), check_id(request.new_session_id, "new_session_id")
        seq = request.seq if request.HasField("seq") else None
        row = await forking.fork(self._memory, ref, new_id, seq, _request_id(request.request_id))
        return pb.ForkSessionResponse(session=convert.session(row))

    async def EraseMessage(self, request: pb.EraseMessageRequest, tenant: str) -> pb.EraseMessageResponse:
        ref = _ref(tenant, request.session_id)
        erased, revision = await forgetting.erase_message(self._memory, ref, request.seq, _expected(request))
        return pb.EraseMessageResponse(erased=erased, revision=revision)

    async def AppendMessages(self, request: pb.AppendMessagesRequest, tenant: str) -> pb.AppendMessagesResponse:
        ref, request_id = _ref(tenant, request.session_id), _request_id(request.request_id)
        batch = await offload(request.append.ByteSize(), lambda: read_batch(request.append))
        appended = await appending.append(self._memory, ref, batch, request_id, _expected(request))
        return pb.AppendMessagesResponse(appended=pb.Appended(**asdict(appended)))

    async def ListMessages(self, request: pb.ListMessagesRequest, tenant: str) -> pb.ListMessagesResponse:
        after = position(request.page_token)[1] or min(max(request.after_seq, 0), MAX_POSITION)
        session = await self._memory.find(_ref(tenant, request.session_id))
        span = {"first": after + 1, "last": after + page_size(request.page_size), "size": limits.PAGE_BYTES}
        rows = await message_store.forwards(self._memory.pool, pk=session["pk"], **span)
        response = pb.ListMessagesResponse()

        def fill() -> None:
            for row in rows:
                stored = response.messages.add(seq=row["seq"], turn=row["turn"], tokens=row["tokens"])
                stored.created_at.FromDatetime(row["created_at"])
                if request.encoding == pb.ENCODING_JSON:
                    stored.json = row["body"]
                else:
                    stored.message.CopyFrom(typed_stored(message_store.message_of(row)))

        await offload(message_store.size_of(rows) // _BYTES_PER_CHAR_OF_WORK, fill)
        if rows and rows[-1]["seq"] < session["last_seq"]:
            response.next_page_token = str(rows[-1]["seq"])
        return response

    async def SearchMessages(self, request: pb.SearchMessagesRequest, tenant: str) -> pb.SearchMessagesResponse:
        check_id(request.session_id or request.user_id, "session_id or user_id")
        size, (_, skip) = page_size(request.page_size, default=10, most=100), position(request.page_token)
        hits = await searching.search(
            self._memory,
            tenant,
            request.session_id,
            request.user_id,
            request.query,
            skip,
            size + 1,
            with_others=request.with_other_sessions,
        )
        response = pb.SearchMessagesResponse(next_page_token=str(skip + size) if len(hits) > size else "")
        for hit in hits[:size]:
            said = hit.said
            response.hits.add(
                session_id=hit.session_id,
                seq=said.seq,
                turn=said.turn,
                role=enums.ROLE.number[said.role],
                name=said.name,
                created_at=said.created_at,
                text=hit.passage,
                score=hit.score,
                outdated=said.outdated,
            )
        return response

    async def BuildContext(self, request: pb.BuildContextRequest, tenant: str) -> pb.BuildContextResponse:
        ref = _ref(tenant, request.session_id)
        size = request.append.ByteSize()
        batch = await offload(size, lambda: read_batch(request.append)) if size else None
        documents = None
        if request.HasField("documents"):
            limits.at_most(len(request.documents.items), limits.DOCUMENTS, "documents")
            documents = [Document(d.id, d.text, d.score, d.required) for d in request.documents.items]
        request_id, overrides = _request_id(request.request_id), convert.overrides(request)
        asked = building.Request(batch, request_id, _expected(request), documents, overrides, request.trial)
        if added := request.added_blocks_json:
            asked.added_blocks = await offload(len(added), lambda: convert.added_blocks(added))
        built = await building.build(self._memory, ref, asked)

        body, report = built.context.body, built.context.report
        response = pb.BuildContextResponse(
            input_tokens=report.tokens.total,
            report=convert.report(report),
            revision=built.revision,
            appended=pb.Appended(**asdict(built.appended)) if built.appended else None,
        )
        if request.encoding == pb.ENCODING_JSON or report.profile in ("openai-responses", "anthropic"):
            response.body_json = msgspec.json.encode(body)  # type: ignore[assignment]
        else:
            response.messages.extend(map(typed, body["messages"]))
            response.tools_json = to_json(body["tools"]) if "tools" in body else ""
        return response

    async def Consolidate(self, request: pb.ConsolidateRequest, tenant: str) -> pb.ConsolidateResponse:
        done = await consolidation.consolidate(self._memory, _ref(tenant, request.session_id))
        return pb.ConsolidateResponse(consolidated_seq=done)

    async def ListFacts(self, request: pb.ListFactsRequest, tenant: str) -> pb.ListFactsResponse:
        size, after = page_size(request.page_size), position(request.page_token)
        ref, history = _ref(tenant, request.session_id), request.include_history
        found = await listing.page(self._memory, ref, after, size + 1, history=history, own_only=request.own_only)
        token = "{}.{}".format(*found[size - 1].fact.ref) if len(found) > size else ""
        return pb.ListFactsResponse(facts=map(convert.fact, found[:size]), next_page_token=token)

    async def PutFact(self, request: pb.PutFactRequest, tenant: str) -> pb.PutFactResponse:
        kind, subject, due = enums.KIND.name(request.kind), Subject.read(request.about), convert.due(request.due)
        fact, revision = await curating.put(
            self._memory,
            _ref(tenant, request.session_id),
            Proposal(kind, request.key, request.value, request.quote, subject, due=due),
            extractor=request.extractor or "operator",
            origin_seq=request.origin_seq,
            origin_date=request.origin_date,
            supersedes=_fact_name(request.supersedes_id, request.supersedes_session_id, "supersedes_session_id"),
            outcome=enums.STATUS.name(request.outcome, "superseded"),
            scope=enums.SCOPE.name(request.scope, None),
            request_id=_request_id(request.request_id),
            expected=_expected(request),
        )
        return pb.PutFactResponse(fact=convert.fact(fact), revision=revision)

    async def RetractFact(self, request: pb.RetractFactRequest, tenant: str) -> pb.RetractFactResponse:
        ref = _ref(tenant, request.session_id)
        name = _fact_name(request.fact_id, request.fact_session_id, "fact_session_id")
        fact, revision = await curating.retract(self._memory, ref, name, _expected(request))
        return pb.RetractFactResponse(fact=convert.fact(fact), revision=revision)

    async def CheckReply(self, request: pb.CheckReplyRequest, tenant: str) -> pb.CheckReplyResponse:
        ref, system = _ref(tenant, request.session_id), request.system if request.HasField("system") else None
        action, findings = await checking.check_reply(self._memory, ref, request.draft, system)
        return pb.CheckReplyResponse(action=enums.ACTION.number[action], findings=map(convert.finding, findings))

    async def ListPromises(self, request: pb.ListPromisesRequest, tenant: str) -> pb.ListPromisesResponse:
        size, after = page_size(request.page_size), dated_position(request.page_token)
        user_id = check_id(request.user_id, "user_id", required=False)
        found = await listing.promises(self._memory.pool, tenant, user_id, after, size + 1, overdue=request.overdue)
        token = "{}.{}.{}".format(*listing.place_of(found[size - 1].fact)) if len(found) > size else ""
        return pb.ListPromisesResponse(promises=map(convert.fact, found[:size]), next_page_token=token)

    async def ListFlaggedReplies(
        self, request: pb.ListFlaggedRepliesRequest, tenant: str
    ) -> pb.ListFlaggedRepliesResponse:
        # A draft can be long, so these pages are short.
        size, (_, before) = page_size(request.page_size, default=20, most=50), position(request.page_token, PAST_ANY_ID)
        if request.session_id:
            await self._memory.find(_ref(tenant, request.session_id))
        action = enums.ACTION.name(request.action, "")
        found = await flagged.page(self._memory.pool, tenant, request.session_id, action, before, size + 1)
        token = str(found[size - 1].id) if len(found) > size else ""
        return pb.ListFlaggedRepliesResponse(replies=map(convert.flagged_reply, found[:size]), next_page_token=token)

    async def ListUserFacts(self, request: pb.ListUserFactsRequest, tenant: str) -> pb.ListUserFactsResponse:
        size, after = page_size(request.page_size), position(request.page_token)
        pool, user_id = self._memory.pool, check_id(request.user_id, "user_id")
        found = await listing.of_user(pool, tenant, user_id, after, size + 1, everything=request.everything)
        token = "{}.{}".format(*found[size - 1].fact.ref) if len(found) > size else ""
        return pb.ListUserFactsResponse(facts=map(convert.fact, found[:size]), next_page_token=token)

    async def ListUsage(self, request: pb.ListUsageRequest, tenant: str) -> pb.ListUsageResponse:
        size, (_, before) = page_size(request.page_size), position(request.page_token, date.max.toordinal())
        rows = await usage.page(self._memory.pool, tenant, date.fromordinal(before) if before else None, size + 1)
        token = str(rows[size - 1]["day"].toordinal()) if len(rows) > size else ""
        days = [pb.Usage(**dict(row) | {"day": row["day"].isoformat()}) for row in rows[:size]]
        return pb.ListUsageResponse(days=days, next_page_token=token)

    async def ListMemoryTools(self, request: pb.ListMemoryToolsRequest, tenant: str) -> pb.ListMemoryToolsResponse:
        return pb.ListMemoryToolsResponse(tools_json=to_json(tools.schemas(allow_writes=request.allow_writes)))

    async def CallMemoryTool(self, request: pb.CallMemoryToolRequest, tenant: str) -> pb.CallMemoryToolResponse:
        ref, writes = _ref(tenant, request.session_id), request.allow_writes
        text = await tools.call(
            self._memory, ref, request.name, request.arguments_json, request.max_chars, allow_writes=writes
        )
        return pb.CallMemoryToolResponse(text=text)

    async def DeleteUser(self, request: pb.DeleteUserRequest, tenant: str) -> pb.DeleteUserResponse:
        deleted = await erasure.delete_user(self._memory, tenant, check_id(request.user_id, "user_id"))
        return pb.DeleteUserResponse(deleted_sessions=deleted)
