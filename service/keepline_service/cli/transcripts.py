"""Reads the files that `keepline import` takes, and checks all that can be checked without a server."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from keepline import Fact
from keepline_service import limits
from keepline_service.cli.located import Located, values
from keepline_service.cli.readers import chatgpt, claude, langchain, sharegpt
from keepline_service.cli.readers.common import Chat
from keepline_service.cli.terminal import CommandError, note
from keepline_service.cli.wire import checked_keywords
from keepline_service.errors import InvalidError
from keepline_service.facts.concealing import conceal_fact, secrets_in
from keepline_service.facts.secrets import MASK, just_before
from keepline_service.formats import from_json, parse, read_tool, to_json
from keepline_service.model import Json, Message, Settings

EXPORT_VERSION = 1

# Leaves room for the rest of the request.
_MESSAGE_BYTES = limits.REQUEST_BYTES - 4096
# The key that marks each application's export, and its reader.
_APPLICATIONS = {"mapping": chatgpt.read, "chat_messages": claude.read}
_MESSAGE_LISTS = ("messages", "conversations")
_ZIP = b"PK\x03\x04"


@dataclass(slots=True)
class Entry:
    body: str
    place: Located
    pin: bool


class Export(msgspec.Struct):
    """What an export has beyond a transcript."""

    session_id: str
    user_id: str
    settings: Settings
    pinned_seqs: frozenset[int]
    facts: list[Fact]
    template: str = ""
    own_settings: Json = {}


@dataclass(slots=True)
class Conversation:
    place: Located
    entries: list[Entry]
    # As keywords of `Client.session`.
    settings: Json = field(default_factory=dict)
    user_id: str = ""
    export: Export | None = None
    # The name that the file gives it.
    session_id: str = ""
    warnings: list[str] = field(default_factory=list)


def read(data: bytes, file: str, encoding: str) -> list[Conversation]:
    if data.startswith(_ZIP):
        raise CommandError(f"{file} is a zip archive; unpack it, and import the conversations.json that it holds")
    try:
        document = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        problem = f"this is not {encoding}; name the file's encoding with --encoding, such as utf-16 or gb18030"
        raise CommandError(f"{file}, line {line}: {problem}") from None
    except (LookupError, UnicodeError):
        raise CommandError(f"--encoding {encoding} is not a known encoding of text files") from None

    found = list(values(document, file))
    if len(found) == 1 and isinstance(found[0].value, list):
        found = list(found[0].items())
    if not found:
        raise CommandError(f"{file} has no messages")
    several = _is_conversation(found[0].value)
    for one in found:
        if _is_conversation(one.value) != several:
            raise one.error("a file holds either messages or whole conversations, and this one mixes them")
    if not several:
        return [_from_messages(found[0], found)]
    # An application's export lists even the chats in which nothing was said.
    conversations = [one for one in map(_conversation, found) if one.entries or one.export]
    if not conversations:
        raise CommandError(f"{file} has no messages")
    if empty := len(found) - len(conversations):
        note(f"left out conversations with no text: {empty:,}")
    return conversations


def with_key(body: str, key: str, value: str) -> str:
    """Sets one key of a message, and leaves the other values as they were written."""
    return to_json(msgspec.json.decode(body, type=dict[str, msgspec.Raw]) | {key: value})


def _is_conversation(value: Any) -> bool:
    if not isinstance(value, dict):
        return isinstance(value, list)
    # A Responses item can have an "input" of its own.
    has_input = "input" in value and "type" not in value
    return "role" not in value and (has_input or any(key in value for key in (*_MESSAGE_LISTS, *_APPLICATIONS)))


def _conversation(place: Located) -> Conversation:
    if isinstance(place.value, list):
        return _from_messages(place, _listed(place, "a conversation"))
    for key, reader in _APPLICATIONS.items():
        if key in place.value and "messages" not in place.value:
            return _from_chat(place, reader(place))
    members = place.members()
    key = next((key for key in (*_MESSAGE_LISTS, "input") if key in members), "messages")
    messages = members.get(key, place)
    if "keepline_export" in members:
        return _exported(place, messages)
    if isinstance(messages.value, str) and key == "input":
        with _blaming(messages):
            entries = [Entry(to_json({"role": "user", "content": from_json(messages.text, "input")}), messages, False)]
        return Conversation(place, entries, _settings(members))
    return replace(_from_messages(place, _listed(messages, f'"{key}"')), settings=_settings(members))


def _from_messages(place: Located, messages: Iterable[Located]) -> Conversation:
    """The first message tells whose form they are in."""
    listed = list(messages)
    for reader in (sharegpt, langchain):
        if reader.is_message(listed[0].value):
            return _from_chat(place, reader.read(listed))
    return Conversation(place, _entries(listed))


def _from_chat(place: Located, chat: Chat) -> Conversation:
    warnings = [f"left out {what}: {count:,}" for what, count in chat.left_out.items() if count]
    return Conversation(place, _entries(chat.messages), session_id=chat.session_id, warnings=warnings)


def _listed(place: Located, what: str) -> Iterator[Located]:
    if not isinstance(place.value, list) or not place.value:
        raise place.error(f"{what} must be a list of one or more messages")
    return place.items()


def _settings(members: dict[str, Located]) -> Json:
    settings: Json = {}
    if model := members.get("model"):
        with _blaming(model):
            settings["model"] = limits.check_id(msgspec.convert(model.value, str), '"model"', required=False) or None
    if system := members.get("system") or members.get("instructions"):
        with _blaming(system):
            settings["system"] = parse(f'{{"role":"system","pin":false,"content":{system.text}}}').prose
    if tools := members.get("tools") or members.get("functions"):
        with _blaming(tools):
            # ShareGPT files hold the list as a string.
            text = (tools.value.strip() or "[]") if isinstance(tools.value, str) else tools.text
            settings["tools"] = list(map(read_tool, msgspec.convert(from_json(text, "tools"), list[Any])))
    return settings


def _entries(places: Iterable[Located]) -> list[Entry]:
    entries: list[Entry] = []
    by_id: dict[str, Any] = {}
    for place in places:
        message = _message(place)
        _check_has_content(place, message)
        # The server skips an id that it holds, so the log would not line up with the file.
        if message.id not in by_id:
            entries.append(Entry(message.body, place, message.pin))
        if message.id and by_id.setdefault(message.id, place.value) != place.value:
            raise place.error(f'an earlier, different message also has the "id" {message.id}; make the ids unique')
    return entries


def _message(place: Located) -> Message:
    body = place.text
    with _blaming(place):
        limits.at_most(len(body.encode()), _MESSAGE_BYTES, "bytes in a message")
        if isinstance(place.value, dict) and isinstance(written := place.value.get("role"), str):
            role = written.strip().lower()
            body = body if role == written else with_key(body, "role", role)
        message = parse(body)
        limits.check_message(message)
    if message.unread:
        raise place.error(f"this message cannot be read: {message.unread}")
    return message


def _check_has_content(place: Located, message: Message) -> None:
    """The server takes a reply with no content, but in a file that is more likely a wrong name for the key."""
    item = place.value
    has_content = "content" in item or "audio" in item or message.parts or message.calls or message.extras
    if (item.get("type") or "message") == "message" and not has_content:
        raise place.error(f'this message has no "content"; its keys are {", ".join(item)}')


def _exported(place: Located, messages: Located) -> Conversation:
    if place.value["keepline_export"] not in (EXPORT_VERSION, str(EXPORT_VERSION)):
        raise place.error(f"this Keepline reads exports of version {EXPORT_VERSION} only; upgrade it")
    with _blaming(place):
        export = msgspec.convert(place.value, Export, strict=False)
    try:
        checked_keywords(export.own_settings)
    except ValueError as error:
        raise place.error(f"own_settings: {error}") from None
    places = [] if messages.value == [] else list(_listed(messages, '"messages"'))
    parsed = list(map(_message, places))
    listed = zip(export.facts, place.members()["facts"].items(), strict=True)
    export.facts = [_checked_fact(fact, where, parsed) for fact, where in listed]
    entries = [Entry(message.body, where, message.pin) for message, where in zip(parsed, places, strict=True)]
    settings = msgspec.to_builtins(msgspec.structs.asdict(export.settings))
    # The API gives a type a priority, where `Settings` has a rank.
    settings["fact_types"] = place.value["settings"].get("fact_types", [])
    return Conversation(place, entries, settings, export.user_id, export, export.session_id)


def _checked_fact(fact: Fact, place: Located, messages: list[Message]) -> Fact:
    """Secrets in it are masked, and a fact that is nothing but a secret is retracted."""
    seq, secrets = fact.origin_seq, set()
    if seq:
        text = messages[seq - 1].text if 0 < seq <= len(messages) else None
        # A masked number in JSON gains quotation marks.
        if text is None or not all(piece.strip('"') in text for piece in fact.quote.split(MASK)):
            raise place.error(f"this fact's quote is not in message {seq}")
        secrets = secrets_in(messages[seq - 1], just_before(messages, seq - 1))
    value, quote = conceal_fact(fact.key, fact.value, fact.quote, secrets)
    return replace(fact, value=value, quote=quote, status="retracted" if value == MASK else fact.status)


@contextmanager
def _blaming(place: Located) -> Iterator[None]:
    try:
        yield
    except (InvalidError, msgspec.DecodeError, UnicodeError) as error:
        raise place.error(error) from None
