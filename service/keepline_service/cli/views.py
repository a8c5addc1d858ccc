"""How sessions, facts, contexts and keys are laid out for reading."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from datetime import UTC, datetime

from rich.text import Text

from keepline import Context, Fact, FlaggedReply, Hit, Usage
from keepline.v1 import memory_pb2 as pb
from keepline_service.cli.importing import Outcome
from keepline_service.cli.terminal import Cell, Screen, counted, styled
from keepline_service.cli.wire import plain
from keepline_service.formats import parse, to_json
from keepline_service.model import Image, Json, Message

_BAR_WIDTH = 30


def sessions(screen: Screen, found: Sequence[pb.Session]) -> None:
    def row(one: pb.Session) -> list[Cell]:
        updated = styled(_minute(one.updated_at.ToDatetime(UTC)))
        if one.worker_error:
            updated += styled(f"  worker: {one.worker_error}", "red")
        return [styled(one.id, "bold"), one.user_id, one.last_seq, one.last_turn, one.history_tokens, updated]

    screen.table(["Session", "User", "Messages", "Turns", "Tokens", "Updated (UTC)"], map(row, found))


def facts(screen: Screen, found: Sequence[Fact], session_id: str) -> None:
    def row(fact: Fact) -> list[Cell]:
        remarks = [] if fact.session_id == session_id else [f"from session {fact.session_id}"]
        if fact.due:
            remarks.append(f"due {fact.due}")
        if fact.successor_id:
            elsewhere = (
                f" in {fact.successor_session_id}" if fact.successor_session_id not in ("", fact.session_id) else ""
            )
            remarks.append(f"{fact.status} by {fact.successor_id}{elsewhere}")
        elif fact.status == "retracted":
            remarks.append("retracted")
        said = statement(fact) + styled("".join(f"  [{remark}]" for remark in remarks), "yellow")
        quote = [styled(f"“{fact.quote}”", "dim")] if fact.quote else []
        said = Text("\n").join([said, *quote, *_later_words(fact)])
        return [fact.id, fact.origin_turn if fact.origin_seq else "-", fact.source, fact.kind, said]

    screen.table(["ID", "Turn", "Source", "Kind", "Fact and quote"], map(row, found))


def promises(screen: Screen, found: Sequence[Fact]) -> None:
    today = datetime.now(UTC).date()

    def row(promise: Fact) -> list[Cell]:
        late = promise.due is not None and promise.due < today
        due = styled(f"{promise.due} overdue", "red") if late else str(promise.due or "-")
        said = Text("\n").join([styled(promise.value), *_later_words(promise)])
        return [due, styled(promise.session_id, "bold"), promise.id, promise.origin_date, said]

    screen.table(["Due", "Session", "ID", "Made", "Promise"], map(row, found))


def flagged(screen: Screen, found: Sequence[FlaggedReply]) -> None:
    def row(reply: FlaggedReply) -> list[Cell]:
        reasons = [styled(f"“{finding.text}”: {finding.reason}", "yellow") for finding in reply.findings]
        said = Text("\n").join([*map(styled, reply.draft.split("\n")), *reasons])
        turn = f"{reply.turn} (rewound)" if reply.rewound else str(reply.turn)
        return [_minute(reply.created_at), styled(reply.session_id, "bold"), turn, reply.action, said]

    screen.table(["Checked (UTC)", "Session", "Turn", "Action", "Draft and findings"], map(row, found))


def hits(screen: Screen, found: Sequence[Hit]) -> None:
    def row(hit: Hit) -> list[Cell]:
        said = Text("\n").join(map(styled, hit.text.split("\n")))
        if hit.outdated:
            said += styled("  [outdated]", "yellow")
        return [styled(hit.session_id, "bold"), hit.seq, hit.turn, styled(hit.role, "cyan"), said]

    screen.table(["Session", "Seq", "Turn", "Role", "Text"], map(row, found))


def usage(screen: Screen, days: Sequence[Usage]) -> None:
    counts = [astuple(day)[1:] for day in days]
    rows: list[list[Cell]] = [[str(day.day), *row, ""] for day, row in zip(days, counts, strict=True)]
    rows.append([styled("Total", "bold"), *map(sum, zip(*counts, strict=True)), ""])
    head = ["Day (UTC)", "Contexts", "Tokens sent", "Tokens saved", "Extractor calls", "Its input", "Its output", ""]
    screen.table(head, rows)


def statement(fact: Fact) -> Text:
    about = f" (of {fact.about})" if fact.about else ""
    return Text.assemble(styled(f"{fact.key}: ", "cyan"), styled(fact.value, "bold"), styled(about))


def bar(part: int, whole: int, style: str) -> Text:
    return styled("█" * max(round(_BAR_WIDTH * part / whole), 1), style)


def context(screen: Screen, built: Context) -> None:
    report, total = plain(built.report), built.input_tokens
    estimate = " (a conservative estimate)" if report["estimated"] else ""
    window = _span(report["window_start_seq"], report["last_seq"]) or "empty"
    uncovered = counted(report["uncovered_messages"], "message")
    recalled = ", ".join(map(str, report["recalled_seqs"]))
    summary = {
        "Tokens": f"{total:,} of {report['budget']:,}{estimate}; the whole history has {report['history_tokens']:,}",
        "Mode": f"{report['mode']}: {report['mode_reason']}",
        "Profile": report["profile"],
        "Window": window,
        "Recall": report["recall"] + (f"; found messages {recalled}" if recalled else ""),
        "Stable prefix": counted(report["stable_prefix_tokens"], "token"),
        "Uncovered": f"{uncovered} out of view and not yet consolidated" if report["uncovered_messages"] else "none",
    }
    screen.table([], [[styled(name, "bold"), text] for name, text in summary.items() if text])

    screen.heading("Zones")
    zones = [[zone, tokens, bar(tokens, total, "cyan")] for zone, tokens in report["tokens"].items() if tokens]
    screen.table([], zones, indent=2)

    screen.heading("Omissions", "" if report["omissions"] else "none")
    screen.table(["What", "Count", "Effect", "Why"], map(_omission, report["omissions"]), indent=2)

    screen.heading("Messages")
    system = [{"role": "system", "content": built.system}] if built.system else []
    messages = [parse(to_json(item)) for item in (*system, *built.messages)]
    rows = [[styled(one.role, "cyan"), Text("\n").join(map(styled, _lines(one)))] for one in messages]
    screen.table([], rows, indent=2)


def imported(screen: Screen, outcomes: Sequence[Outcome]) -> None:
    for one in outcomes:
        held = f", {one.already_stored:,} already stored" if one.already_stored else ""
        screen.line(styled(one.session_id, "bold"), f": added {counted(one.added, 'message')}{held}")


def keys(screen: Screen, found: Sequence[Json]) -> None:
    def row(key: Json) -> list[Cell]:
        times = [_minute(time) if time else "" for time in (key["created_at"], key["revoked_at"])]
        return [key["id"], key["tenant"], *times, key["name"]]

    screen.table(["ID", "Tenant", "Created (UTC)", "Revoked (UTC)", "Name"], map(row, found))


def templates(screen: Screen, found: Sequence[pb.Template]) -> None:
    def row(one: pb.Template) -> list[Cell]:
        return [styled(one.name, "bold"), one.version, _minute(one.created_at.ToDatetime(UTC))]

    screen.table(["Template", "Version", "Written (UTC)"], map(row, found))


def _minute(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M}"


def _later_words(fact: Fact) -> list[Text]:
    return [styled(f"later: “{words}”", "yellow") for words in fact.later_words.splitlines()]


def _omission(omission: Json) -> list[Cell]:
    where = ", ".join(omission["ids"]) or _span(omission["first_seq"], omission["last_seq"])
    subject, effect = (omission[name].replace("_", " ") for name in ("subject", "effect"))
    return [subject, omission["count"], effect, omission["reason"] + (where and f" ({where})")]


def _span(first: int, last: int) -> str:
    if not 0 < first <= last:
        return ""
    return f"message {first}" if first == last else f"messages {first} to {last}"


def _lines(message: Message) -> Iterator[str]:
    for result in message.results:
        yield from result.text.split("\n")
    for part in (*(part for result in message.results for part in result.media), *message.parts):
        if isinstance(part, str):
            yield from part.split("\n")
        else:
            yield "[image]" if isinstance(part, Image) else f"[{part.item.get('type')}]"
    for call in message.calls:
        yield f"calls {call.name}({call.arguments})"
