"""Settings, sessions, facts and reports between protobuf and the service's own types."""

from datetime import date
from typing import Any

from msgspec.structs import asdict

from keepline.v1 import memory_pb2 as pb
from keepline_service import limits
from keepline_service.context.report import Report
from keepline_service.errors import InvalidError
from keepline_service.formats import from_json, to_json
from keepline_service.memory.listing import ListedFact
from keepline_service.memory.session import Overrides, pinned_chars
from keepline_service.memory.settings import in_force, read_layer, read_settings
from keepline_service.model import MAX_BUDGET, FactType, Finding, Json, Rank, Settings
from keepline_service.rpc import enums
from keepline_service.rpc.messages import json_object
from keepline_service.store.database import Row
from keepline_service.store.flagged import FlaggedReply

_DEFAULTS = Settings()
_ENUMS = {"mode": enums.MODE, "profile": enums.PROFILE, "recall": enums.RECALL}
_RANK_OF_PRIORITY = {"high": Rank.CONSTRAINT, "low": Rank.DETAIL}


def changes(settings: pb.Settings) -> Json:
    """The fields that were set, named and shaped as in `Settings`."""
    given: Json = {}
    for field, value in settings.ListFields():
        name = field.name
        if name in _ENUMS:
            value = _ENUMS[name].name(value, getattr(_DEFAULTS, name))
        elif name == "tools_json":
            name, value = "tools", from_json(value or "[]", name)
        elif name == "state_json":
            name, value = "state", json_object(value, name)
        elif name in ("blocks", "projections"):
            value = dict(value)
        elif name == "shares":
            value = {share.name: weight for share, weight in value.ListFields()}
        elif name == "guards":
            value = [{"pattern": g.pattern, "when": g.when, "unless": g.unless, "name": g.name} for g in value.items]
        elif name == "fact_rules":
            value = [
                {
                    "key": r.key,
                    "keywords": list(r.keywords),
                    "pattern": r.pattern,
                    "kind": enums.KIND.name(r.kind, "entity"),
                }
                for r in value.items
            ]
        elif name == "fact_types":
            value = list(map(_read_fact_type, value.items))
        given[name] = value
    return given


def _read_fact_type(given: pb.FactType) -> Json:
    return {
        "key": given.key,
        "description": given.description,
        "kind": enums.KIND.name(given.kind, "entity"),
        "single": given.single,
        "scope": enums.SCOPE.name(given.scope, "session"),
        "rank": _RANK_OF_PRIORITY.get(enums.PRIORITY.name(given.priority, None)),
    }


def _fact_type(fact_type: FactType) -> pb.FactType:
    priority = next((name for name, rank in _RANK_OF_PRIORITY.items() if rank == fact_type.rank), None)
    return pb.FactType(
        key=fact_type.key,
        description=fact_type.description,
        kind=enums.KIND.number[fact_type.kind],
        single=fact_type.single,
        scope=enums.SCOPE.number[fact_type.scope],
        priority=enums.PRIORITY.number[priority] if priority else pb.FACT_PRIORITY_UNSPECIFIED,
    )


def due(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise InvalidError("due must be a date without a time, such as 2025-05-18") from None


def overrides(request: pb.BuildContextRequest) -> Overrides:
    given: list[tuple[str, Any]] = []
    if request.HasField("max_input_tokens"):
        if not 0 < request.max_input_tokens <= MAX_BUDGET:
            raise InvalidError(f"max_input_tokens must be between 1 and {MAX_BUDGET:,}")
        given.append(("max_input_tokens", request.max_input_tokens))
    if request.model:
        given.append(("model", limits.check_id(request.model, "model")))
    if request.mode:
        given.append(("mode", enums.MODE.name(request.mode)))
    if request.profile:
        given.append(("profile", enums.PROFILE.name(request.profile)))
    if request.HasField("system"):
        given.append(("system", request.system))
    if request.HasField("tools_json"):
        given.append(("tools", request.tools_json or "[]"))
    limits.at_most(pinned_chars(tuple(given)), limits.SETTINGS_CHARS, "characters in system and tools")
    return tuple(given)


def added_blocks(text: str) -> list[Json]:
    limits.at_most(len(text), limits.DOCUMENT_CHARS, "characters in added_blocks_json")
    blocks = from_json(text, "added_blocks_json")
    if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
        raise InvalidError("added_blocks_json must be a JSON array of objects")
    return blocks


def session(row: Row) -> pb.Session:
    same = ("id", "user_id", "revision", "last_seq", "last_turn", "history_tokens", "consolidated_seq")
    return pb.Session(
        **{name: row[name] for name in (*same, "created_at", "updated_at")},
        pinned_seqs=row["pinned"],
        worker_error=row["last_error"],
        worker_failures=row["failures"],
        settings=_settings(in_force(row)) if "settings" in row else None,
        template=row["template"],
        template_version=row["template_version"],
        own_settings=_layer(row["settings"]) if "settings" in row and row["template"] else None,
    )


def template(row: Row) -> pb.Template:
    settings = _layer(row["settings"]) if "settings" in row else None
    return pb.Template(name=row["name"], version=row["version"], created_at=row["created_at"], settings=settings)


def _layer(layer_json: str) -> pb.Settings:
    """With only the fields set that the layer has."""
    layer, settings = read_layer(layer_json), _settings(read_settings(layer_json))
    for share, _ in settings.shares.ListFields():
        if share.name not in layer.get("shares", ()):
            settings.shares.ClearField(share.name)  # type: ignore[arg-type]
    for field, _ in settings.ListFields():
        if field.name.removesuffix("_json") not in layer:
            settings.ClearField(field.name)  # type: ignore[arg-type]
    return settings


def _settings(settings: Settings) -> pb.Settings:
    fields = asdict(settings)
    fields |= {name: names.number.get(fields[name], 0) for name, names in _ENUMS.items()}
    fields["tools_json"], fields["state_json"] = to_json(fields.pop("tools")), to_json(fields.pop("state"))
    fields["shares"] = asdict(settings.shares)
    fields["guards"] = {"items": [asdict(guard) for guard in settings.guards]}
    fields["fact_rules"] = {"items": [asdict(r) | {"kind": enums.KIND.number[r.kind]} for r in settings.fact_rules]}
    fields["fact_types"] = {"items": list(map(_fact_type, settings.fact_types))}
    return pb.Settings(**fields)


def fact(listed: ListedFact) -> pb.Fact:
    fact = listed.fact
    ended = fact.status != "active"
    return pb.Fact(
        session_id=listed.session_id,
        id=fact.id,
        kind=enums.KIND.number[fact.kind],
        key=fact.key,
        value=fact.value,
        about=fact.subject.text,
        quote=fact.quote,
        origin_seq=fact.origin_seq,
        origin_turn=fact.origin_turn,
        origin_date=fact.origin_date.isoformat(),
        source=enums.SOURCE.number[fact.source],
        extractor=fact.extractor,
        scope=enums.SCOPE.number[fact.scope],
        status=enums.STATUS.number[fact.status],
        successor_id=(fact.successor_id or 0) if ended else 0,
        successor_session_id=listed.successor_session_id if ended else "",
        due=fact.due.isoformat() if fact.due else "",
        later_words=listed.later_words,
    )


def finding(one: Finding) -> pb.Finding:
    names = {"kind": enums.FINDING.number[one.kind], "action": enums.ACTION.number[one.action]}
    return pb.Finding(**asdict(one) | names)


def flagged_reply(reply: FlaggedReply) -> pb.FlaggedReply:
    converted = {"action": enums.ACTION.number[reply.action], "findings": map(finding, reply.findings)}
    return pb.FlaggedReply(**asdict(reply) | converted)


def report(report: Report) -> Any:
    """As the keyword form that protobuf builds fastest."""
    fields = asdict(report)
    fields["mode"], fields["profile"] = enums.MODE.number[report.mode], enums.PROFILE.number[report.profile]
    fields["tokens"] = asdict(report.tokens)
    fields["omissions"] = [
        asdict(one) | {"subject": enums.SUBJECT.number[one.subject], "effect": enums.EFFECT.number[one.effect]}
        for one in report.omissions
    ]
    return fields
