"""A note cites no message, so whatever copies or rewinds a session has to treat it apart."""

import pytest

from keepline.tools import MemoryTools
from tests.support import stack
from tests.support.talk import user


@pytest.mark.slow
def test_a_note_outlasts_a_rewind_and_stays_the_assistants_through_export_and_import(server, client, name):
    session = client.session(name)
    session.append([user("Hello.")])
    MemoryTools(session, allow_writes=True).call("remember", {"text": "Keeps bees."})
    session.rewind(0)
    session.append([user("Hello again.")])
    exported = stack.keepline("export", name, address=server.address).stdout
    session.delete()
    imported = stack.keepline("import", "-", input=exported, address=server.address)
    assert imported.returncode == 0, imported.stderr
    assert [(fact.value, fact.source) for fact in session.facts()] == [("Keeps bees.", "assistant")]
