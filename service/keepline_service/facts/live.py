"""The facts that a new message may be about: the newest of each rank, with their topics."""

from collections import deque
from collections.abc import Iterable, Iterator

from keepline_service.facts.topics import Topic
from keepline_service.model import Fact, Rank

# How many of a session's newest facts of each rank later words are compared with. Words that revise an older one
# are still kept, as a fact of their own.
LIVE_PER_RANK = {
    **dict.fromkeys((*Rank.BINDING, Rank.PERSONAL), 100),
    **dict.fromkeys((Rank.CONTACT, Rank.USER_IDENTIFIER, Rank.IDENTIFIER), 20),
    **dict.fromkeys((Rank.INTENT, Rank.INSTRUCTION, Rank.UPDATE, Rank.DETAIL, Rank.AMOUNT), 20),
}

# What people call these keys, so that "我名字打错了" is about a name that was given as "我叫…".
_CALLED = {
    "name": "name surname spelling 名字 姓名",
    "phone": "phone number mobile 电话 手机 号码",
    "email": "email mail 邮箱",
    "address": "address street flat apartment moved 地址 门牌 搬家",
}


class LiveFact:
    """A fact and its topic, which is worked out when it is first needed."""

    __slots__ = ("_topic", "fact")

    def __init__(self, fact: Fact, topic: Topic | None = None) -> None:
        self.fact = fact
        self._topic = topic

    @classmethod
    def renewed(cls, facts: Iterable[Fact], before: Iterable["LiveFact"]) -> list["LiveFact"]:
        """For facts that were read again. A fact's words never change, so known topics carry over."""
        topics = {one.fact.ref: one._topic for one in before}
        return [cls(fact, topics.get(fact.ref)) for fact in facts]

    @property
    def topic(self) -> Topic:
        if self._topic is None:
            fact = self.fact
            self._topic = Topic.of(
                fact.quote if fact.is_sentence else f"{_CALLED.get(fact.key, fact.key)} {fact.value} {fact.quote}"
            )
        return self._topic


class LiveFacts:
    def __init__(self, facts: Iterable[LiveFact] = ()) -> None:
        """`facts` are one session's, oldest first."""
        self._by_rank: dict[int, deque[LiveFact]] = {}
        for one in facts:
            self.add(one)

    def add(self, one: LiveFact) -> None:
        rank = one.fact.rank
        if rank in LIVE_PER_RANK:
            self._by_rank.setdefault(rank, deque(maxlen=LIVE_PER_RANK[rank])).append(one)

    def copy(self) -> "LiveFacts":
        other = LiveFacts()
        other._by_rank = {rank: facts.copy() for rank, facts in self._by_rank.items()}
        return other

    def __iter__(self) -> Iterator[LiveFact]:
        return (one for facts in self._by_rank.values() for one in facts)

    def __len__(self) -> int:
        return sum(map(len, self._by_rank.values()))
