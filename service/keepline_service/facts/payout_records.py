"""The payouts that a tool's JSON or the working state records, or records as called off."""

import re
from collections.abc import Iterator
from decimal import Decimal

from msgspec import Struct

from keepline_service.facts import amounts, money
from keepline_service.facts.cues import Cues
from keepline_service.facts.grants import Decision, Grant, Withdrawal, codes_in, stated
from keepline_service.facts.json_fields import Node, fields, is_json, snake_case, unescape
from keepline_service.facts.passage import narrow
from keepline_service.facts.payouts import by_family

_MAX_VALUE = 2000

# A payout's name, a negative number, or escapes that may hide a name.
_HINT = Cues({"payout": [*money.FIELD_FAMILIES.values(), *money.FAMILIES.values(), r'[:"]\s*-', r"\\u"]})
_PAYOUT_FIELD = by_family(money.FIELD_FAMILIES)
_AMOUNT_FIELD = re.compile(money.AMOUNT_FIELDS)
_OTHER_FIELD = re.compile(money.OTHER_FIELDS)
_VERDICT_FIELD = re.compile(money.VERDICT_FIELDS)
_TYPE_FIELD = re.compile(money.TYPE_FIELDS)
_ID_FIELD = re.compile(money.ID_FIELDS)
_NOT_GRANTED = re.compile(money.NOT_GRANTED)
_CALLED_OFF = re.compile(money.CALLED_OFF)
# `voided`, `refund_cancelled_at` and `cancel_refund`, but not `cancellable` or `cancellation_refund`.
_ENDING_FIELD = re.compile(rf"(?:{money.ENDED})(?:l?ed|d|n)?(?:_at|_on|_by)?$")
_ENDING_TOOL = re.compile(rf"(?:{money.ENDED})e?_?(?:{'|'.join(money.FIELD_FAMILIES.values())})")
_FIGURE = re.compile(rf"-?[$€£¥]?{amounts.NUMBER} ?(?:%|元|[a-z]{{3}})?")
_NUMBER = re.compile(r"(?<![\w.])(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?", re.ASCII)

Entry = tuple[str, str]


class _Payout(Struct):
    """What one JSON object says of one family."""

    sums: list[Decimal] = []
    approved: bool = False
    refused: bool = False
    called_off: bool = False


def is_reference(tool: str) -> bool:
    """Whether a tool's name says that it looks up articles or promotions."""
    name = snake_case(tool)
    if re.search(money.ACTING_TOOLS, name):
        return False
    searches = re.search(money.SEARCH_TOOLS, name) and not re.search(money.RECORD_TOOLS, name)
    return bool(searches or re.search(money.REFERENCE_TOOLS, name))


def returned(text: str, tool: str) -> Iterator[Decision]:
    """The decisions in a tool's result, which may be JSON or words."""
    decisions = list(recorded(text, tool) if is_json(text) else stated(text, "note"))
    if not _ENDING_TOOL.search(snake_case(tool)):
        yield from decisions
    elif decisions:
        yield from (Withdrawal(one.family, one.amount, one.codes) for one in decisions)
    else:
        yield Withdrawal(_family(snake_case(tool)))


def recorded(text: str, tool: str = "") -> Iterator[Decision]:
    """Amounts in fields named for a payout, the states beside them, and money paid back in a ledger."""
    if not _HINT(narrow(f"{tool} {text}").lower()):
        return
    objects: dict[Node, list[Entry]] = {}
    for field in fields(text):
        if 0 < len(field.value) <= _MAX_VALUE:
            objects.setdefault(field.node, []).append((snake_case(field.name), unescape(field.value).lower()))
    found = {node: _payouts(entries, node, tool) for node, entries in objects.items()}
    for node, entries in objects.items():
        about = codes_in(" ".join([value for name, value in entries if name == "id" or _ID_FIELD.search(name)]))
        for family, payout in found[node].items():
            outer = found.get(node.parent, {}).get(family, payout) if node.parent else payout
            sums: list[Decimal | None] = [*payout.sums] or [None]
            if payout.called_off or outer.called_off:
                yield from (Withdrawal(family, size, about) for size in sums)
            elif not payout.refused and not outer.refused and (payout.sums or payout.approved):
                yield from (Grant(family, size, codes=about) for size in sums)
        for name, value in entries:
            if name in money.MESSAGE_FIELDS:
                yield from stated(value, "note")
    yield from _paid_back(objects)


def figures(text: str) -> set[Decimal]:
    return {Decimal(number.replace(",", "")) for number in set(_NUMBER.findall(text))}


def _payouts(entries: list[Entry], node: Node, tool: str) -> dict[str, _Payout]:
    kinds = [_family(value) for name, value in entries if _TYPE_FIELD.search(name)]
    # An object's first id is its own: one that opens with `refund_id` is a refund, and not an order that has one.
    first_id = next((name for name, _ in entries if _ID_FIELD.search(name)), "")
    subject = next(filter(None, kinds), "") or _family_of(node, tool) or _family(first_id)
    found: dict[str, _Payout] = {}
    for name, value in entries:
        own, figure = _family(name), _FIGURE.fullmatch(value)
        is_verdict = _VERDICT_FIELD.search(name) or _PAYOUT_FIELD.sub("", name) in ("", "ed", "is_ed")
        family = own or subject or (_family(value) if is_verdict else "")
        if not family or name in money.MESSAGE_FIELDS:
            continue
        payout = found.get(family) or _Payout()
        if (is_verdict or _TYPE_FIELD.search(name)) and _CALLED_OFF.search(value):
            # `"type": "cancellation_refund"` is a refund, where `"refund_reversal"` is the end of one.
            payout.called_off |= bool(is_verdict) or not _CALLED_OFF.match(value)
        elif _NOT_GRANTED.search(value):
            payout.refused |= bool(is_verdict)
        elif _ENDING_FIELD.search(name):
            payout.called_off = True
        elif _OTHER_FIELD.search(name):
            continue
        elif figure and (own or _AMOUNT_FIELD.search(name)):
            payout.sums.append(amounts.magnitude(value))
        elif is_verdict and not figure and "eligible" not in name:
            payout.approved = True
        if payout != _Payout():
            found[family] = payout
    return found


def _paid_back(objects: dict[Node, list[Entry]]) -> Iterator[Decision]:
    """The negative amounts in each list, and their sum."""
    ledgers: dict[Node | None, list[Decimal]] = {}
    for node, entries in objects.items():
        called_off = any(_VERDICT_FIELD.search(name) and _CALLED_OFF.search(value) for name, value in entries)
        for name, value in entries:
            is_negative = value.startswith("-") and _FIGURE.fullmatch(value) and _AMOUNT_FIELD.search(name)
            if not is_negative or (_family(name) or _family(node.name)) not in ("", "refund"):
                continue
            if called_off:
                yield Withdrawal("refund", amounts.magnitude(value))
            else:
                ledgers.setdefault(node.parent, []).append(amounts.magnitude(value))
    for ledger in ledgers.values():
        for amount in sorted({*ledger, sum(ledger, Decimal(0))}):
            yield Grant("refund", amount)


def _family(name: str) -> str:
    match = _PAYOUT_FIELD.search(name)
    return (match.lastgroup or "") if match else ""


def _family_of(node: Node, tool: str) -> str:
    """The payout that a record describes. A tool's name speaks for the top of its result only."""
    parent = node.parent
    at_top = not parent or not parent.parent or node.name in ("data", "result")
    return _family(node.name) or (_family(snake_case(tool)) if at_top else "")
