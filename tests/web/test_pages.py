import re
from html import unescape

import pytest

from keepline import BudgetError
from tests.support.stack import eventually
from tests.web import story
from tests.web.reading import SESSION_PAGES, Page
from tests.web.story import assistant, user


def walk(page, first, rel="next"):
    pages = [first]
    while following := pages[-1].step(rel):
        pages.append(page(following))
    return pages


def test_sessions_are_found_by_id_or_user_and_paged(page, client, name):
    for number in range(52):
        client.session(f"{name}-{number}", user_id=f"王芳{name}" if number < 2 else "")
    pages = walk(page, page("/", q=name.upper()))
    assert [len(one.links("/session?")) for one in pages] == [50, 2]
    assert page("/", user=f"王芳{name}").links("/session?") == pages[1].links("/session?")
    assert "No session matches" in page("/", q=f"{name}%").text


def test_the_overview_charts_each_turn_and_tells_the_workers_state(page, played):
    overview, info = page("/session", id=played.id), played.session.info()
    assert f"Watermark #{info.consolidated_seq}" in overview.text
    assert "1 blocked, 1 for review" in overview.text
    assert (
        f"Turn 40: context {played.context.input_tokens:,}, history {played.report.history_tokens:,}" in overview.text
    )
    lines = {a["class"]: a["points"].split() for tag, a in overview.tags if tag == "polyline"}
    heights = {line: float(points[-1].split(",")[1]) for line, points in lines.items()}
    assert len(lines["line-context"]) == 40
    assert heights["line-history"] < heights["line-budget"] <= heights["line-context"]


def test_a_long_session_is_sampled_and_its_contexts_are_paged(server, page, client, name):
    session = client.session(name)
    for turn in range(130):
        context = session.build_context([assistant("Yes."), user(f"And {turn}?")])
    story.recorded(server, name, context)
    turns = [int(turn) for turn in re.findall(r"Turn (\d+): context", page("/session", id=name).text)]
    assert (turns[0], turns[-1]) == (1, 130)
    assert 100 < len(turns) <= 120
    listed = [link for one in walk(page, page("/contexts", id=name)) for link in one.links("/context?")]
    assert listed == [f"/context?id={name}&seq={seq}" for seq in range(260, 0, -2)]
    assert page("/contexts", id=name, turn=7).links("/context?")[0].endswith("seq=14")


def test_a_failing_worker_and_a_refused_build_are_shown(server, page, client, name):
    session = client.session(name)
    session.append([user("Hello")])
    with pytest.raises(BudgetError):
        session.build_context(max_input_tokens=5)
    failing = "failures = 3, last_error = 'the model answered 429', retry_at = now() + interval '1 hour'"
    server.sql(f"UPDATE keepline.sessions SET {failing} WHERE id = $1", name)
    text = page("/session", id=name).text
    assert "3 failures in a row: the model answered 429" in text
    eventually(lambda: "was refused" in page("/session", id=name).text)
    assert "failing" in page("/", q=name).text


def test_the_transcript_pages_over_every_message_once(page, played):
    pages = walk(page, page("/transcript", id=played.id, start=1))
    assert [seq for one in pages for seq in one.seqs] == [message.seq for message in played.session.messages()]
    assert page("/transcript", id=played.id).seqs[-1] == pages[-1].seqs[-1]
    assert page("/transcript", id=played.id, turn=13).seqs[0] == 27
    assert 'track({"part":"pole"})' in pages[0].text


def test_the_transcript_marks_the_windows_edge_and_the_watermark(page, played):
    edge, mark = played.report.window_start_seq, played.session.info().consolidated_seq
    assert edge > 1
    text = page("/transcript", id=played.id, start=edge - 1).text
    assert text.index(f"#{edge - 1} ·") < text.index("the model saw") < text.index(f"#{edge} ·")
    text = page("/transcript", id=played.id, start=mark).text
    assert text.index(f"#{mark} ·") < text.index("The worker has turned") < text.index(f"#{mark + 1} ·")
    assert "At turn 2 the model saw" in page("/transcript", id=played.id, start=1, context=3).text


@pytest.mark.parametrize(
    ("said", "query", "marks"),
    [
        ("The zips on the blue kayak stick.", "Kayak zip", ["zips", "kayak"]),
        ("蓝色皮划艇包的拉链卡住了。", "皮划艇拉链", ["皮划艇", "拉链"]),
        ("订单NW-4821的发票还没开", "nw-4821发票", ["NW-4821", "发票"]),
        ("我家的猫不吃饭", "猫", ["猫"]),
        ("La reunión será en Málaga.", "reunion", ["reunión"]),
    ],
)
def test_search_highlights_what_matched(page, client, name, said, query, marks):
    client.session(name).append([user(said)])
    found = page("/search", id=name, q=query)
    assert found.links("/transcript?id=" + name + "&start=1#m1") and found.marks == marks


def test_a_search_keeps_the_turn_that_is_being_examined(page, played):
    transcript = page("/transcript", id=played.id, start=1, context=3)
    form = transcript.tags[[a.get("action") for _, a in transcript.tags].index("/search") :][:3]
    fields = {a["name"]: a["value"] for _, a in form if a.get("type") == "hidden"}
    (hit, *_) = page("/search", q="kayak", **fields).links("/transcript?id=" + played.id + "&")
    assert "Window's edge at turn 2" in page(hit).text


@pytest.mark.parametrize("path", ["/transcript", "/contexts"])
def test_a_turn_past_the_end_is_named(page, played, path):
    assert "There is no turn 9,999. This session has 40 turns" in page(path, id=played.id, turn=9999).text
    assert "There is no turn" not in page(path, id=played.id, turn=40).text


def test_an_imported_session_says_why_it_has_no_contexts(page, client, name):
    client.session(name).append([user("Hello"), assistant("Hi"), user("Bye")])
    for shown in (page("/contexts", id=name), page("/contexts", id=name, turn=1), page("/session", id=name)):
        assert "imported or only appended have none" in shown.text


@pytest.mark.parametrize("time", ["2026-05-19T07:31:00+08:00", "2026-05-19T21:31:00-07:00"])
def test_a_promise_has_one_date(page, client, name, time):
    session = client.session(name)
    session.append([assistant("I will send you a new pole.", created_at=time)])
    (promise,) = session.facts()
    for path in ("/fact", "/transcript", "/message", "/search"):
        text = page(path, id=name, fact=promise.id, seq=1, q="pole").text
        assert set(re.findall(r"2026-\d\d-\d\d", text)) == {"2026-05-19"} and time.replace("T", " ") in text


def test_a_trial_has_an_address_without_its_question(http, page, client, played, name):
    address = http.post("/trial", params={"id": played.id}, data={"question": "Any walruses?"}).headers["Location"]
    assert "walrus" not in address and "Any walruses?" in page(address).text
    client.session(name)
    elsewhere = page(address.replace(played.id, name)).text
    assert "no longer has that trial's question" in elsewhere and "walrus" not in elsewhere


def test_a_fact_shows_its_quote_and_what_it_replaced(page, played):
    facts = {fact.value: fact for fact in played.session.facts(history=True)}
    old, new = facts["NW-48213907"], facts["NW-48213970"]
    assert "replaced NW-48213907" in page("/facts", id=played.id).text
    assert "What it replaced" in page("/fact", id=played.id, fact=new.id).text
    assert f"/fact?id={played.id}&fact={new.id}" in page("/fact", id=played.id, fact=old.id).links()
    for fact in facts.values():
        assert page("/fact", id=played.id, fact=fact.id).marks == [fact.quote]


def test_facts_are_filtered(page, played):
    def ids(**filters):
        return {int(link.rpartition("=")[2]) for link in page("/facts", id=played.id, **filters).links("/fact?")}

    facts = played.session.facts(history=True)
    assert ids() == {fact.id for fact in facts}
    assert ids(kind="promise") == {fact.id for fact in facts if fact.kind == "promise"} != set()
    assert ids(status="superseded") == {fact.id for fact in facts if fact.status == "superseded"}
    assert ids(q="手机号") == {fact.id for fact in facts if "手机号" in fact.quote} != set()
    assert ids(seq=25) == {fact.id for fact in facts if fact.origin_seq == 25} != set()
    assert ids(context=played.report.last_seq, kind="promise") <= set(played.report.fact_ids)
    assert ids(context=1, kind="promise") == set()


def test_a_line_of_corrections_is_paged_and_traced(page, client, name):
    session, fact = client.session(name), None
    for number in range(53):
        fact = session.put_fact("entity", "seat", f"{number}A", supersedes=fact.id if fact else 0)
    assert len(walk(page, page("/facts", id=name))) == 2
    traced = page("/fact", id=name, fact=fact.id)
    assert traced.links("/fact?") == [f"/fact?id={name}&fact={fact.id - back}" for back in range(1, 51)]
    assert "without citing a message" in traced.text


def test_facts_from_the_users_other_sessions_lead_there(page, client, name):
    client.session(f"{name}-old", user_id=name).put_fact("preference", "language", "中文")
    client.session(name, user_id=name)
    (link,) = page("/facts", id=name, origin="other").links("/fact?")
    assert link.startswith(f"/fact?id={name}-old&")
    assert "中文" in page(link).text


def test_a_context_shows_its_zones_omissions_facts_and_recall(page, played):
    report = played.report
    shown = page("/context", id=played.id, seq=report.last_seq)
    assert f"{played.context.input_tokens:,} of 900 tokens" in shown.text
    widths = [float(a["width"][:-1]) for tag, a in shown.tags if tag == "rect"]
    assert sum(widths) == pytest.approx(100 * played.context.input_tokens / 900, abs=0.1)
    assert "1 document left out manual-9 no room in the budget" in shown.text
    assert 7 in report.recalled_seqs
    assert any("blue kayak bag" in mark for mark in shown.marks)
    assert shown.seqs == [report.last_seq + 1]
    assert shown.links("/fact?") == [f"/fact?id={played.id}&fact={fact}" for fact in report.fact_ids]


def test_a_trial_shows_what_a_real_call_would_send_and_stores_nothing(server, http, played):
    def stored():
        query = """SELECT revision, last_seq, carry, refused_at, (SELECT count(*) FROM keepline.builds
                   WHERE session_pk = pk) FROM keepline.sessions WHERE id = $1"""
        return server.sql(query, played.id)

    before, question = stored(), "我之前说的手机号是多少？"
    shown = Page(
        http.post("/trial", params={"id": played.id}, data={"question": question, "budget": 500}, follow_redirects=True)
    )
    expected = played.session.build_context([user(question)], max_input_tokens=500, trial=True)
    assert f"{expected.input_tokens} of 500 tokens" in shown.text
    for message in expected.messages:
        assert " ".join((message["content"] or "").split()) in shown.text

    refused = Page(http.post("/trial", params={"id": played.id}, data={"budget": 20}, follow_redirects=True))
    assert re.search(r"This does not fit.*Budget 20 tokens Required \d+ tokens", refused.text)
    assert stored() == before


@pytest.mark.parametrize("profile", ["openai", "openai-responses", "anthropic", "gemini", "deepseek", "mistral"])
def test_a_trial_reads_every_providers_form(page, client, name, profile):
    session = client.session(name, system="Be brief.", tools=story.TOOLS, profile=profile)
    session.append([user("Where is it?"), *story.tool_step(1)])
    assert re.search(r"Be brief.*Where is it.*track\(.*SF1029384757", page("/trial", id=name).text)


def test_flagged_replies_mark_what_was_found(page, played):
    assert page("/flagged", id=played.id).marks == ["代金券", "SF9988776655", "$450"]


def test_every_kind_of_link_leads_somewhere(page, played):
    waiting, seen = [f"/session?id={played.id}"], set()
    while waiting:
        for link in page(waiting.pop()).links():
            path = link.partition("#")[0]
            if (shape := re.sub(r"=[^&]*", "", path)) not in seen and "?" in path:
                seen.add(shape)
                waiting.append(path)
    assert {shape.partition("?")[0] for shape in seen} >= {"/message", "/fact", "/context", "/trial", "/flagged"}


def test_an_empty_session_has_every_page_until_it_is_erased(http, client, name):
    session = client.session(name)
    assert {http.get(path, params={"id": name}).status_code for path in SESSION_PAGES} == {200}
    session.build_context()
    session.delete()
    assert {http.get(path, params={"id": name}).status_code for path in SESSION_PAGES} == {404}


@pytest.mark.parametrize(
    ("target", "status", "words"),
    [
        ("/session", 400, "“id” is required"),
        ("/session?id=a%00b", 400, "without NUL"),
        ("/session?id=" + "x" * 257, 400, "limit of 256"),
        ("/?before=-1", 400, "“before” must be a whole number"),
        ("/?q=%00", 400, "without NUL"),
        ("/transcript?id=ID&start=99999999999", 400, "“start” must be a whole number"),
        ("/transcript?id=ID&turn=²", 400, "“turn” must be a whole number"),
        ("/search?id=ID&q=" + "字" * 1001, 400, "at most 1,000 characters"),
        ("/facts?id=ID&kind=rumour", 400, "“kind” must be one of: intent"),
        ("/fact?id=ID", 400, "“fact” is required"),
        ("/trial?id=ID&budget=0", 400, "from 1 to 10,000,000"),
        ("/fact?id=ID&fact=2000000000", 404, "no fact"),
        ("/message?id=ID&seq=2000000000&skip=2000000000", 404, "no message"),
        ("/context?id=ID&seq=2", 404, "No context was recorded"),
        ("/elsewhere", 404, "no such page"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_request_is_explained(http, played, target, status, words):
    response = http.get(target.replace("ID", played.id))
    assert response.status_code == status
    assert words in unescape(response.text)


@pytest.mark.parametrize("body", [b"question=%ff", b"question=\xff", b"question=" + b"x" * 300_000], ids=len)
def test_a_bad_form_is_refused(http, played, body):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert "form" in Page(http.post(f"/trial?id={played.id}", content=body, headers=headers), 400).text
