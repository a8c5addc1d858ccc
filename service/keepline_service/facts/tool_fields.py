"""Identifiers and statuses in the JSON that tools return."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from math import inf
from typing import Literal

from keepline_service.facts import lexicon
from keepline_service.facts.identifiers import is_code, label_of
from keepline_service.facts.json_fields import Field, Node, fields, snake_case, unescape
from keepline_service.facts.passage import MAX_QUOTE, narrow
from keepline_service.model import NOBODY, Proposal, Subject

MAX_FACTS = 60
_MORE_THAN_ENOUGH = 3 * MAX_FACTS

# What a record is about is named among its first few ids.
_MAX_SUBJECTS = 8
_ID = re.compile(r"(?!\d{4}-\d\d-\d\d|-|\d+\.\d+$)(?=.*[\d@]|[A-Z]{5,}$)[\w#+(](?:[\w.@+#()-]| (?=\d)){2,63}", re.A)
_PLAIN_CODE = re.compile(r"#?[A-Za-z0-9][\w-]{4,63}", re.ASCII)
# Things that belong to an order, and are of little use without it.
_OF_AN_ORDER = frozenset({"tracking_number", "return_number", "refund_number", "invoice_number"})

_Found = tuple[str, str, Field]


def tool_facts(text: str) -> list[Proposal]:
    ids: list[_Found] = []
    statuses: list[_Found] = []
    by_node: dict[Node, list[_Found]] = {}
    # Shallower fields win the places, so once one depth has filled them all, no more of it need be read.
    values_at: defaultdict[int, set[str]] = defaultdict(set)
    full_from = inf
    for field in fields(text):
        if field.end - field.start > MAX_QUOTE or field.node.depth >= full_from:
            continue
        found_before = len(ids)
        role, key = _role(field.name) if field.name else _role(field.node.name)
        if not field.value:
            if _PLAIN_CODE.fullmatch(field.name) and is_code(field.name) and _has_serial(field.name):
                ids.append((_key(field.node.name), field.name, field))
        elif role == "status":
            if field.name:
                statuses.append((key, unescape(field.value), field))
        elif role == "id":
            if _ID.fullmatch(value := narrow(unescape(field.value))):
                ids.append((key, value, field))
                by_node.setdefault(field.node, []).append(ids[-1])
        elif not field.name and _is_listed_id(text, field):
            ids.append((_key(field.node.name), field.value, field))
        if len(ids) > found_before:
            (values := values_at[field.node.depth]).add(ids[-1][1])
            if len(values) > _MORE_THAN_ENOUGH:
                full_from = field.node.depth

    facts: dict[tuple[str, str, Subject], tuple[int, Proposal]] = {}
    for proposal, field in (*_identifiers(text, ids, by_node), *_statuses(text, statuses, by_node)):
        if proposal.quote.isprintable() or "\n" not in narrow(proposal.quote.replace("\n", "")):
            facts.setdefault((proposal.key, proposal.value, proposal.subject), (field.node.depth, proposal))
    # When there are too many, the record's own fields come before those of its line items.
    return [proposal for _, proposal in sorted(facts.values(), key=lambda entry: entry[0])[:MAX_FACTS]]


def canonical(key: str) -> str:
    """The key that people's words would give a field: `order_number` for `order_id`."""
    words = key.split("_")
    if words[-1] in lexicon.ID_FIELDS and len(words) > 1:
        words.pop()
    return lexicon.KEY_OF.get(words[-1], "")


def _identifiers(text: str, ids: list[_Found], by_node: dict[Node, list[_Found]]) -> Iterator[tuple[Proposal, Field]]:
    seen: set[str] = set()
    for key, value, field in ids:
        if key == "id" and value in seen:
            continue
        seen.add(value)
        about = _order_above(field.node, by_node) if canonical(key) in _OF_AN_ORDER else NOBODY
        quote = text[field.start : field.end]
        # An identifier spelled with escapes is not in its quote.
        if value in narrow(quote):
            yield Proposal("entity", key, value, quote, about), field


def _statuses(text: str, statuses: list[_Found], by_node: dict[Node, list[_Found]]) -> Iterator[tuple[Proposal, Field]]:
    for key, value, field in statuses:
        if not value.isprintable() or not any(map(str.isalpha, value)) or len(value) > 80:
            continue
        if value.lower() in lexicon.CALL_OUTCOMES and (key == "status" or value in ("null", "true", "false")):
            continue
        node = field.node
        # An element of a list with no id of its own is an event in a history, not the present state.
        while node not in by_node and node.parent and not node.parent.is_array:
            if key == "status" and node.name and not lexicon.CJK.search(node.name):
                key = f"{node.name}_status"
            node = node.parent
        if node in by_node:
            about = _about(_subject(by_node[node][:_MAX_SUBJECTS], key))
            yield Proposal("entity", key, value, text[field.start : field.end], about), field


def _subject(ids: list[_Found], status_key: str) -> _Found:
    """Which of a record's ids a status is about: its namesake, or else the first that is not the owner's."""
    topic = status_key.split("_")[0]
    return min(
        ids,
        key=lambda found: (found[0].split("_")[0] != topic, found[0].split("_")[0] in lexicon.OWNER_FIELDS),
    )


def _order_above(node: Node | None, by_node: dict[Node, list[_Found]]) -> Subject:
    while node:
        abouts = {_about(found) for found in by_node.get(node, ())[:_MAX_SUBJECTS]}
        if orders := [about for about in abouts if about.key == "order_number"]:
            return orders[0] if len(orders) == 1 else NOBODY
        node = node.parent
    return NOBODY


def _about(found: _Found) -> Subject:
    key, value, field = found
    if canonical(field.node.name if key == "id" else key) == "order_number":
        # As the rules for prose write it, so that both speak of one order.
        return Subject("order_number", value.lstrip("#"))
    return Subject(key, value)


def _role(written: str) -> tuple[Literal["id", "status", ""], str]:
    return _role_of(snake_case(written))


@lru_cache(maxsize=4096)
def _role_of(name: str) -> tuple[Literal["id", "status", ""], str]:
    if lexicon.CJK.search(name):
        label = label_of(name)
        if name.endswith(lexicon.STATUS_FIELDS_ZH):
            return "status", f"{label.split('_')[0]}_status" if label else "status"
        if name.endswith(("号", "號", "码", "id", "电话", "手机")):
            return "id", label or "identifier"
        return "", ""
    words = name.split("_")
    if len(words) > 1 and words[-2] in lexicon.PLUMBING:
        return "", ""
    if words[-1] == "status":
        return "status", name
    if (words[-1] in lexicon.ID_FIELDS and name != "code") or name in ("tracking", "waybill"):
        return "id", name
    return "", ""


def _is_listed_id(text: str, field: Field) -> bool:
    value = field.value
    if text[field.start] != '"' or not _PLAIN_CODE.fullmatch(value):
        return False
    if value.isalpha() and value.isupper() and field.node.name in lexicon.KEY_OF:
        return True
    return is_code(value.lstrip("#"))


def _has_serial(name: str) -> bool:
    """Tells an id used as a key from a field name such as `address1` or `line_2_text`."""
    return name.isupper() or sum(map(str.isdigit, name)) >= 3


def _key(name: str) -> str:
    # The merge gives `name` and statuses one value each, which a list of ids must not take over.
    if name and not lexicon.CJK.search(name) and name != "name" and not name.endswith("status"):
        return name
    return label_of(name) or "id"
