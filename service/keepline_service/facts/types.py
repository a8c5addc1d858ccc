"""The table of fact types. The rules, the merge, the memory block and the extractor's prompt all go by it."""

from collections.abc import Sequence
from functools import lru_cache

from keepline_service.model import FactType, Kind, Rank

# A code that nobody gave a label.
UNLABELLED = "identifier"
NOTE = "note"
# Later words that change or withdraw something, and are of no other type.
UPDATE = "update"
# Later words that only may bear on a fact. They are shown with that fact, and are not a fact by themselves.
REMARK = "remark"


def _contact(key: str, description: str) -> FactType:
    return FactType(key, description, single=True, scope="user", rank=Rank.CONTACT)


BUILT_IN = (
    _contact("name", "a person's name"),
    _contact("phone", "a phone number"),
    _contact("phone_last_digits", "the last digits of a phone number"),
    _contact("email", "an email address"),
    _contact("address", "a postal address"),
    FactType("home", "the town or country where the user lives", single=True, scope="user", rank=Rank.PERSONAL),
    FactType("employer", "who the user works for", single=True, scope="user", rank=Rank.PERSONAL),
    FactType("family", "the user's relatives, partner or pets", scope="user", rank=Rank.PERSONAL),
    FactType("profile", "anything else lasting about the user", scope="user", rank=Rank.PERSONAL),
    FactType(NOTE, "what the user asks to have remembered", scope="user", rank=Rank.CONSTRAINT),
    FactType("health", "a condition, allergy or medication", "constraint", scope="user"),
    FactType("constraint", "a rule of the user's for all conversations", "constraint", scope="user"),
    FactType("instruction", "a rule or limit for this task only", "constraint", rank=Rank.INSTRUCTION),
    FactType("preference", "a lasting like, dislike, diet or habit", "preference", scope="user"),
    FactType("request", "what the user wants done", "intent"),
    FactType("commitment", "what the assistant or staff promise for later", "promise", scope="user"),
    FactType("done", "what has been done or received", "completed_step"),
    FactType("issue", "a problem that is still open", "pending_issue", scope="user"),
    FactType(UPDATE, "words that correct or withdraw something earlier", "intent", rank=Rank.UPDATE),
    FactType(REMARK, "words that may bear on something earlier", "intent", rank=Rank.REMARK),
    FactType("order_number", "an order's number"),
    FactType(UNLABELLED, "any other code or reference"),
    FactType("amount", "a sum of money", rank=Rank.AMOUNT),
    FactType("status", "the present state of an order or the like", single=True, rank=Rank.STATUS),
    FactType("detail", "any other detail that will matter in this conversation"),
)

CONTACT_KEYS = frozenset(fact_type.key for fact_type in BUILT_IN if fact_type.rank == Rank.CONTACT)

# Tools and operators choose their own keys. One that ends like this, as `return_status` does, is of that type.
_BY_LAST_WORD = {"status": "status"}
# The type of any other key that the table lacks.
_BY_KIND: dict[Kind, str] = {
    "entity": "detail",
    "intent": "request",
    "preference": "preference",
    "constraint": "constraint",
    "promise": "commitment",
    "completed_step": "done",
    "pending_issue": "issue",
}
_RANK_OF_KIND: dict[Kind, int] = {
    "entity": Rank.USER_IDENTIFIER,
    "intent": Rank.INTENT,
    "preference": Rank.PERSONAL,
    "constraint": Rank.CONSTRAINT,
    "promise": Rank.PROMISE,
    "completed_step": Rank.DETAIL,
    "pending_issue": Rank.CONSTRAINT,
}


class FactTypes:
    """The built-in types and a session's own, which take the place of built-in ones with the same key."""

    def __init__(self, custom: Sequence[FactType] = ()) -> None:
        self.by_key = {one.key: one for one in (*BUILT_IN, *custom)}

    def of(self, kind: Kind, key: str) -> FactType:
        """The type that a fact of that kind and key behaves as."""
        found = self.by_key.get(key) or self.by_key.get(_BY_LAST_WORD.get(key.rpartition("_")[2], ""))
        return found if found and found.kind == kind else self.by_key[_BY_KIND[kind]]


@lru_cache(256)
def fact_types(custom: tuple[FactType, ...] = ()) -> FactTypes:
    return FactTypes(custom)


def rank_of(fact_type: FactType) -> int:
    return _RANK_OF_KIND[fact_type.kind] if fact_type.rank is None else fact_type.rank
