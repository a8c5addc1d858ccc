"""What a build costs for a user with many sessions, beside one with few. It needs no data set."""

import argparse
import random
import re
import time
from collections import defaultdict
from itertools import accumulate, product
from statistics import median

from bench.common import new_id, service, table
from bench.speed import settle
from tests.support import providers
from tests.support.talk import assistant, user

FEW, BUDGET = 10, 4000
RECALLED_LINE = re.compile("earlier session, (?:user|assistant): ")
TURNS, USER_WORDS, REPLY_WORDS = 6, 8, 24
VOCABULARY = 30_000
# In English about so many of the commonest words are stop words, which are not indexed.
STOP_WORDS = 100


class Language:
    """Made-up content words with the frequencies of Zipf's law, between real stop words."""

    def __init__(self):
        self._rng = random.Random(0)
        syllables = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]
        self._words = self._rng.sample(["".join(three) + "k" for three in product(syllables, repeat=3)], VOCABULARY)
        self._weights = list(accumulate(1 / (STOP_WORDS + rank) for rank in range(1, VOCABULARY + 1)))

    def words(self, count):
        return self._rng.choices(self._words, cum_weights=self._weights, k=count)

    def sentence(self, count):
        glue = self._rng.choices(["the", "of", "and", "to", "in", "a", "with"], k=count)
        return " ".join(f"{stop} {word}" for stop, word in zip(glue, self.words(count), strict=True)) + "."

    def turn(self):
        return [user(self.sentence(USER_WORDS)), assistant(self.sentence(REPLY_WORDS))]


class Person:
    """A user whose `session` is the one that is timed. `other` is one more of theirs that is still in use."""

    def __init__(self, client, language, user_id):
        self._client, self._language, self._user_id = client, language, user_id
        self.session = self.other = None
        self.said, self._reply = [], ""

    def _new_session(self):
        session = self._client.session(new_id(), user_id=self._user_id, max_input_tokens=BUDGET)
        log = [message for _ in range(TURNS) for message in self._language.turn()]
        session.append(log)
        return session, [message["content"] for message in log]

    def add_sessions(self, count):
        for _ in range(count):
            self.said += self._new_session()[1][::2]

    def come_back(self):
        """Replaces the two sessions, so that no round finds more history than the one before."""
        for session in filter(None, (self.session, self.other)):
            session.delete()
        self.other, _ = self._new_session()
        self.session, (*_, self._reply) = self._new_session()
        # This indexes every other session, as the worker would once they are idle.
        self.session.search("anything", with_other_sessions=True)
        self.session.build_context()

    def question(self, rng):
        return f"What did I say about {' '.join(rng.choice(self.said).split()[1:6:2])}?"

    def statement(self, _):
        return self._language.sentence(USER_WORDS)

    def follow_up(self, _):
        return " ".join(self._reply.split()[: 2 * USER_WORDS]) + "."

    def thanks(self, _):
        return "Thanks!"

    def turn(self, text):
        """The build's milliseconds, and how many lines it recalled from other sessions."""
        started = time.perf_counter()
        context = self.session.build_context(append=[user(text)])
        took = (time.perf_counter() - started) * 1000
        self._reply = self._language.sentence(REPLY_WORDS)
        self.session.append([assistant(self._reply)])
        return took, len(RECALLED_LINE.findall(providers.text_of(context.body)))


TURN_KINDS = {
    "A question about the past": Person.question,
    "A new subject": Person.statement,
    "A follow-up on the last reply": Person.follow_up,
    "Thanks": Person.thanks,
}


def compare(people, language, rounds):
    rng, samples = random.Random(0), defaultdict(list)
    for _ in range(rounds):
        for person in people:
            person.come_back()
        for (kind, write), after_append in product(TURN_KINDS.items(), (False, True)):
            for person in rng.sample(people, len(people)):
                if after_append:
                    person.other.append(language.turn())
                samples[kind, after_append, person].append(person.turn(write(person, rng)))
    for kind, after_append in product(TURN_KINDS, (False, True)):
        (few, few_lines), (many, many_lines) = (
            map(median, zip(*samples[kind, after_append, person], strict=True)) for person in people
        )
        index = "Another session just appended" if after_append else "Up to date"
        yield [kind, index, f"{few_lines:.0f}, {many_lines:.0f}", f"{few:.1f}", f"{many:.1f}", f"{many / few:.2f}×"]


def main(args):
    language = Language()
    with service() as server, server.client(timeout=600) as client:
        people = [Person(client, language, new_id()) for _ in range(2)]
        for person, sessions in zip(people, (FEW, args.sessions), strict=True):
            person.add_sessions(sessions - 2)
            person.come_back()
        settle(server)
        rows = compare(people, language, args.rounds)
        table(["Turn", "Index", "Lines recalled", f"{FEW} sessions, ms", f"{args.sessions:,}, ms", "Ratio"], *rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=60)
    main(parser.parse_args())
