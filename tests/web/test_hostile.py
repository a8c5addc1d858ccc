"""Whatever a conversation holds is shown as text."""

import pytest

from tests.web import story
from tests.web.reading import SESSION_PAGES, Page
from tests.web.story import HOSTILE, assistant, user


def test_markup_and_invisible_characters_are_shown_as_text(server, client, http, name):
    targets = story.play_hostile(server, client, name)
    for target in targets:
        response = http.get(target)
        shown = Page(response)
        assert not {"script", "img", "iframe"} & {tag for tag, _ in shown.tags}, target
        assert not [key for _, attributes in shown.tags for key in attributes if key.startswith("on") or key == "style"]
        assert all(a["href"].startswith("/") for _, a in shown.tags if "href" in a)
        assert "<script>alert(1)</script>" in shown.text, target
        assert "\0" not in response.text
        assert "\U000e0041" not in shown.text
    transcript = Page(http.get(next(target for target in targets if target.startswith("/transcript")))).text
    assert f"{HOSTILE} ␀ ⟨U+202E⟩ ⟨U+E0041⟩" in transcript
    assert "Image, not loaded: https://images.invalid/a.png" in transcript


@pytest.mark.parametrize(
    "id", [".", "..", "a/../b", "a?b=c&id=d#e", "%2F +", " 工单 ", "a\u202eb", "𠀀" * 256], ids=ascii
)
def test_any_session_id_can_be_opened(client, page, name, id):
    client.session(id, user_id=name).append([user(f"I am {name}")])
    (link,) = page("/", user=name).links("/session?")
    transcript = page(page(link).links("/transcript")[0])
    assert f"I am {name}" in transcript.text
    assert {a["value"] for _, a in transcript.tags if a.get("name") == "id"} == {id}
    client.delete_user(name)


def test_a_huge_message_is_clipped_and_can_be_read_in_parts(client, http, page, name):
    session = client.session(name)
    long = "filler " * 150_000 + "the needle" + " end" * 10
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 1_000_000}}
    session.append([user(long), assistant("Noted."), user([image])])
    fact = session.put_fact("entity", "thing", "needle", quote="the needle", origin_seq=1)
    for path in SESSION_PAGES:
        response = http.get(path, params={"id": name, "q": "filler"})
        assert response.status_code == 200
        assert len(response.content) < 40_000, path
    assert "Whole message, 1.1 MB" in page("/transcript", id=name).text
    assert page("/fact", id=name, fact=fact.id).marks == ["the needle"]
    last = page(page("/message", id=name, seq=1, skip=1_000_000).step("next"))
    assert "the needle end" in last.text
    assert last.step("next") is None


@pytest.mark.parametrize("target", ["/", "/style.css", "/elsewhere", "/session"])
def test_every_answer_forbids_scripts_frames_and_caching(http, target):
    headers = http.get(target).headers
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert (headers["Cache-Control"], headers["X-Content-Type-Options"]) == ("no-store", "nosniff")
