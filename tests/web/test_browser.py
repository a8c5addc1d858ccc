"""The inspector in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.web import story
from tests.web.reading import SESSION_PAGES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def tab(chromium):
    """Fails the test on a dialog, a breach of the security policy, or a request to another host."""
    with chromium.new_context() as context:
        tab, troubles = context.new_page(), []
        tab.urls = []
        tab.on("request", lambda request: tab.urls.append(request.url))
        tab.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        tab.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
        yield tab
    assert troubles + [url for url in tab.urls if not url.startswith("http://127.0.0.1:")] == []


def click(tab, name, role="link"):
    tab.get_by_role(role, name=name, exact=True).first.click()


def test_from_a_search_to_the_evidence_and_what_the_model_saw(tab, server, played):
    tab.goto(server.http)
    tab.get_by_role("searchbox").fill(played.id)
    click(tab, "Search", "button")
    click(tab, played.id)
    tab.locator(".chart rect").last.click()
    expect(tab.get_by_role("heading", name="What the model was shown at turn 40")).to_be_visible()
    click(tab, "#7")
    expect(tab.locator(":target")).to_contain_text("blue kayak bag")
    expect(tab.locator(":target")).to_be_in_viewport()

    click(tab, "Facts")
    click(tab, "13812345678")
    expect(tab.locator("mark")).to_contain_text("我的手机号是13812345678")

    click(tab, "Trial")
    tab.get_by_label("The user's next message").fill("我之前说的手机号是多少？")
    tab.get_by_label("Budget").fill("500")
    click(tab, "Build", "button")
    expect(tab.get_by_text("of 500 tokens")).to_be_visible()
    expect(tab.locator(".message").last).to_contain_text("我之前说的手机号是多少？")
    tab.get_by_label("Budget").fill("20")
    click(tab, "Build", "button")
    expect(tab.get_by_role("alert")).to_contain_text("the budget is 20")


@pytest.mark.parametrize("width", [360, 1280])
def test_hostile_text_runs_nothing_and_keeps_to_the_page(tab, server, client, name, width):
    tab.set_viewport_size({"width": width, "height": 800})
    for target in story.play_hostile(server, client, name):
        tab.goto(server.http + target)
        expect(tab.locator("body")).to_contain_text(story.HOSTILE)
        assert tab.evaluate("document.documentElement.scrollWidth") <= width, target


def test_going_back_from_a_trials_link_shows_the_trial(tab, server, played):
    tab.goto(f"{server.http}/trial?id={played.id}")
    tab.get_by_label("The user's next message").fill("皮划艇包的拉链怎么修？")
    click(tab, "Build", "button")
    tab.locator(".origins a").first.click()
    expect(tab.locator(":target")).to_be_visible()
    tab.go_back()
    expect(tab.locator(".message").last).to_contain_text("皮划艇包的拉链怎么修？")


def test_nothing_runs_off_a_phones_screen(tab, server, played):
    tab.set_viewport_size({"width": 360, "height": 740})
    past_the_edge = """[...document.querySelectorAll("a, td, button, input, select, .said, .badge")]
        .filter(e => !e.closest(".chart") && e.getBoundingClientRect().right > 360).map(e => e.outerHTML)"""
    for path in (*SESSION_PAGES, "/context", "/message", "/fact"):
        seq = "" if path == "/facts" else played.report.last_seq
        query = "手机号" if path == "/search" else ""
        assert tab.goto(f"{server.http}{path}?id={played.id}&seq={seq}&fact=1&q={query}").ok
        assert tab.evaluate(past_the_edge) == [], path


def test_the_colours_follow_the_system(tab, server):
    tab.goto(server.http)
    expect(tab.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")
    tab.emulate_media(color_scheme="dark")
    expect(tab.locator("body")).to_have_css("background-color", "rgb(17, 20, 25)")


def test_signing_in_and_out(tab, keyed):
    key = keyed.keys["acme"]
    tab.goto(f"{keyed.http}/transcript?id=plans")
    tab.get_by_label("API key").fill(key)
    click(tab, "Sign in", "button")
    expect(tab.locator("#m1")).to_contain_text("a secret")
    assert key not in f"{tab.urls} {tab.context.cookies()} {tab.content()} {keyed.log}"
    click(tab, "Sign out", "button")
    expect(tab.get_by_label("API key")).to_be_visible()
