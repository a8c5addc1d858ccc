"""A user who comes back in new sessions."""

from itertools import count

from tests.support.providers import text_of
from tests.support.talk import assistant, user

SAID = "My daughter got the lead in a school play about a lighthouse keeper."
QUESTION = "What did I tell you about my daughter?"
# Only `SAID` has this word.
CLUE = "lighthouse"


class Customer:
    def __init__(self, client, user_id):
        self.client, self.id, self._numbers = client, user_id, count(1)

    def session(self, *messages, **settings):
        session = self.client.session(f"{self.id}-{next(self._numbers)}", **{"user_id": self.id} | settings)
        if messages:
            session.append(messages)
        return session

    def tells(self, **settings):
        return self.session(user(SAID), assistant("How lovely."), **settings)

    def asks(self, question=QUESTION, **settings):
        """The context of a new session that opens with the question. The session is not kept."""
        session = self.session(**settings)
        context = session.build_context(append=[user(question)], trial=True)
        session.delete()
        return text_of(context.body)
