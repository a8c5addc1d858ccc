"""The worker against llama.cpp. The model is tiny and makes things up, which suits a test of the evidence check."""

import json
import signal
from collections import Counter
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from keepline import KeeplineError
from tests.deploy.scraping import scrape
from tests.support import stack
from tests.support.model import Model, prompt

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

EXCHANGES = [
    ("I want to return the kettle from order 48213.", "I will email you a return label today."),
    ("My name is Priya Raman.", "Thank you, Priya."),
    ("Never leave parcels with my neighbour.", "I have added that note to your account."),
    ("The lamp arrived with a broken shade.", "We will send a new shade by Friday."),
    ("I prefer text messages to phone calls.", "Understood."),
    ("The desk wobbles because one leg is too short.", "That sounds like a fault in the frame."),
    ("My daughter starts school in the autumn.", "Then the small desk should suit her."),
    ("We are moving to Leeds.", "Good luck with the move."),
    ("The blue rug looks grey in daylight.", "Colours do vary with the light."),
    ("请把发票寄到杭州的办公室。", "好的，发票明天寄出。"),
]


def turn(asked, answered):
    return [{"role": "user", "content": asked}, {"role": "assistant", "content": answered}]


def extracting_with(url, model):
    return {"extractor_model": model, "extractor_base_url": url, "extractor_timeout": 300, "idle_seconds": 0}


class Relay:
    """Passes requests on unchanged, and keeps what the model claimed before Keepline saw it."""

    def __init__(self, url):
        self._address = urlsplit(url).netloc
        self.claims, self.endings = [], Counter()

    def __call__(self, request):
        connection = HTTPConnection(self._address, timeout=300)
        connection.request("POST", "/v1/chat/completions", json.dumps(request), {"Content-Type": "application/json"})
        response = connection.getresponse()
        body = json.load(response)
        choice = body["choices"][0] if response.status == 200 else {"finish_reason": f"HTTP {response.status}"}
        self.endings[choice["finish_reason"]] += 1
        if choice["finish_reason"] == "stop":
            shown = {message["seq"]: message["text"] for message in prompt(request)["messages"]}
            facts = json.loads(choice["message"]["content"])["facts"]
            self.claims += [(fact["quote"], shown.get(fact["seq"], "\n".join(shown.values()))) for fact in facts]
        return response.status, body


def test_no_unverified_quote_reaches_the_table(database, chat):
    relay = Relay(chat.url)
    with (
        Model(relay) as tap,
        stack.Process(database, **extracting_with(tap.url, chat.model), worker_concurrency=1) as server,
        server.client() as client,
    ):
        sessions = [client.session(f"ticket-{number}") for number in range(len(EXCHANGES))]
        for session, exchange in zip(sessions, EXCHANGES, strict=True):
            session.append(turn(*exchange))

        def settled():
            """A model that loops on a message until it is cut off would take minutes more to be given up on."""
            return all(info.consolidated_seq == 2 or info.worker_failures > 1 for info in client.sessions())

        stack.eventually(settled, 1000)
        facts = [
            (exchange, fact) for s, exchange in zip(sessions, EXCHANGES, strict=True) for fact in s.facts(history=True)
        ]
        infos = list(client.sessions())
        outcomes = {
            sample.labels["outcome"]: int(sample.value)
            for sample in scrape(server)
            if sample.name == "keepline_extracted_facts_total"
        }

    stored = [fact for _, fact in facts if fact.extractor == f"model:{chat.model}"]
    invented = [quote for quote, text in relay.claims if "".join(quote.split()) not in "".join(text.split())]
    print(f"\nreplies: {dict(relay.endings)}; sessions finished: {sum(i.consolidated_seq == 2 for i in infos)}")
    print(f"proposed {len(relay.claims)}, not in the cited message {len(invented)}, stored {len(stored)}: {outcomes}")
    for fact in stored:
        print(f"  {fact.kind} {fact.key} = {fact.value!r}, quoting {fact.quote!r}")

    assert invented and outcomes.get("proven"), "the check was not put to the test in both directions"
    for exchange, fact in facts:
        assert fact.quote and fact.quote in exchange[fact.origin_seq - 1]
    assert len(stored) <= outcomes["proven"] <= len(relay.claims) - len(invented)
    assert all(info.worker_error.startswith("extractor: ") for info in infos if info.consolidated_seq < 2)


def test_requests_do_not_wait_for_the_model_and_its_failure_shows(database, chat):
    # Frozen, it accepts the worker's request and cannot answer it, so a call that waited would never return.
    chat.process.send_signal(signal.SIGSTOP)
    with stack.Process(database, **extracting_with(chat.url, chat.model)) as server, server.client() as client:
        session = client.session("ticket", max_input_tokens=500)
        session.append(turn(*EXCHANGES[0]))
        working = "SELECT 1 FROM keepline.sessions WHERE leased_until > now()"
        stack.eventually(lambda: server.sql(working))

        for asked, answered in EXCHANGES * 3:
            context = session.build_context([{"role": "user", "content": asked}])
            assert asked in context.messages[-1]["content"]
            session.append([{"role": "assistant", "content": answered}])
        assert context.report.uncovered_messages > 0
        assert server.sql(working) and not session.info().worker_failures

        chat.stop()
        assert stack.eventually(lambda: session.info().worker_error) == "extractor: cannot connect to the server"
        with pytest.raises(KeeplineError) as refusal:
            session.consolidate()
        assert refusal.value.reason == "EXTRACTOR_FAILED"
        (row,) = server.sql("SELECT * FROM keepline.session_overview")
        assert row["worker_failures"] > 0 and row["pending_messages"] == row["messages"]


def test_a_reply_that_is_cut_off_shows_and_moves_nothing(database, chat):
    settings = extracting_with(chat.url, chat.model) | {"extractor_extra_body": '{"max_tokens": 4}'}
    with stack.Process(database, **settings) as server, server.client() as client:
        session = client.session("ticket")
        session.append(turn(*EXCHANGES[0]))
        assert stack.eventually(lambda: session.info().worker_error, 120) == "extractor: the reply was cut off (length)"
        assert session.info().consolidated_seq == 0
