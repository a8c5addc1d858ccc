import sys

import pytest

from tests.clients.programs import ROOT, play_example

# Each framework takes seconds to import.
EXAMPLES = [
    ("openai_loop.py", "example-openai-loop", True),
    pytest.param("agents_sdk.py", "example-agents-sdk", False, marks=pytest.mark.slow),
    pytest.param("langchain_agent.py", "example-langchain", False, marks=pytest.mark.slow),
]


@pytest.mark.parametrize(("program", "session_id", "checks_replies"), EXAMPLES)
def test_example(server, model, program, session_id, checks_replies):
    play_example([sys.executable, ROOT / "examples" / program], server, model, session_id, checks_replies)
