import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from memcroft.engine.access import Keys
from tests.support.browser import chromium
from tests.support.command import COMMAND
from tests.support.talk import assistant, texts, user

HOSTILE = "<img src=x onerror=\"document.title='owned'\"><script>document.title='owned'</script>"

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    """A page that may raise no error, break no policy and call no other host."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "console",
        lambda line: "Failed to load" in line.text or line.type != "error" or faults.append(line.text),
    )
    page.on(
        "request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url)
    )
    yield page
    assert page.title() == "Memcroft" and faults == []
    page.close()


@pytest.fixture
def served(open_store):
    store = open_store("http")
    ann = store.client.space("ann")
    said = [user("I work at Acme", at="2023-01-01T00:00Z"), assistant("Noted"), user("I now work at Birch")]
    acme, _, birch = (receipt.turn for receipt in ann.persist(said, "job talk").receipts)
    ann.remember(
        "Works at Birch", sources=[birch], supersedes=ann.remember("Works at Acme", sources=[acme]).id
    )
    ann.remember("Prefers email", id="contact", scope="/customers/acme")
    return store


def sign_in(page, store, key=None):
    page.goto(store.url)
    page.get_by_label("API key or token").fill(key or store.api_key)
    page.keyboard.press("Enter")


def button(where, name):
    return where.get_by_role("button", name=name)


def tab_to(page, text):
    for _ in range(60):
        page.keyboard.press("Tab")
        if text in page.evaluate(
            "document.activeElement === document.body ? '' : document.activeElement.textContent"
        ):
            return page.keyboard.press("Enter")
    raise AssertionError(f"The keyboard never reaches {text!r}")


def test_a_fact_is_followed_to_its_source_history_and_transcript_by_keyboard(page, served):
    sign_in(page, served)
    for text in ("ann", "Works at Birch"):
        expect(page.get_by_text(text, exact=True)).to_be_visible()
        tab_to(page, text)
    expect(page.get_by_role("region", name="Sources")).to_contain_text("I now work at Birch")
    expect(page.get_by_role("region", name="History").get_by_role("button")).to_contain_text(
        ["superseded", "Birch"]
    )
    tab_to(page, "job talk, message 3")
    expect(page.locator("main .card")).to_contain_text(["I work at Acme", "Noted", "I now work at Birch"])


def test_a_recall_shows_its_reasons_and_the_exact_context(page, served):
    sign_in(page, served)
    page.get_by_role("link", name="ann").click()
    page.get_by_role("link", name="Recall").click()
    page.get_by_label("Question").fill("prefers email")
    page.keyboard.press("Enter")
    expect(page.locator(".parts").first).to_contain_text("meaning")
    assert page.locator("pre").text_content() == served.client.space("ann").recall("prefers email").context


def test_correcting_forgetting_and_erasing_each_ask_first(page, served):
    ann, dialog = served.client.space("ann"), page.get_by_role("dialog")
    sign_in(page, served)
    page.get_by_role("link", name="ann").click()
    button(page, "Scopes under customers").click()
    button(page, "acme 1").click()
    expect(page.locator("main .card")).to_have_count(1)
    button(page, "Prefers email").click()
    button(page, "Correct").click()
    page.get_by_label("Text").fill("Prefers phone")
    button(page, "Save").click()
    button(dialog, "Replace").click()
    expect(page.locator("aside p.text")).to_have_text("Prefers phone")
    for choice, left in (("Cancel", "Prefers phone"), ("Forget", None)):
        button(page.locator("aside"), "Forget").click()
        button(dialog, choice).click()
        expect(dialog).to_have_count(0)
        assert getattr(ann.get("contact"), "text", None) == left
    button(page, "Erase space").click()
    button(dialog, "Erase").click()
    expect(dialog.get_by_role("alert")).to_contain_text("not the space's name")
    assert ann.count() == 4
    dialog.get_by_role("textbox").fill("ann")
    button(dialog, "Erase").click()
    expect(page.get_by_text("Nothing is stored yet")).to_be_visible()
    assert ann.count() == 0


def test_stored_text_is_shown_as_text_and_long_lists_come_in_pages(page, served):
    space = served.client.space(HOSTILE)
    space.remember_many({"text": f"note {number}"} for number in range(60))
    space.persist([user(HOSTILE, name=HOSTILE, metadata={HOSTILE: HOSTILE})], HOSTILE, scope=HOSTILE)
    sign_in(page, served)
    page.get_by_role("link", name=HOSTILE).click()
    expect(page.locator("main .card")).to_have_count(50)
    button(page, "Show more").click()
    expect(page.locator("main .card")).to_have_count(61)
    page.locator("main .card").first.click()
    expect(page.locator("aside p.text")).to_have_text(HOSTILE)
    page.locator("aside a").click()
    expect(page.locator("main .card .text")).to_have_text([HOSTILE])
    assert page.locator("main img, aside img, body script").count() == 0


def test_a_wrong_key_a_failed_job_and_an_outage_each_say_so(page, served, models):
    models.denied = True
    served.client.space("ann").remember("unembedded")
    sign_in(page, served, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    sign_in(page, served, Keys(served.table).create(space="ann", read_only=True))
    expect(page.get_by_text("read-only")).to_be_visible()
    assert button(page, "Erase space").count() == 0
    page.route("**/v1/jobs", lambda route: route.abort())
    page.get_by_role("link", name="Jobs").click()
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")
    page.unroute("**/v1/jobs")
    button(page, "Try again").click()
    expect(page.locator("main .card")).to_contain_text(["embed: retrying"])


def test_the_command_opens_a_console_in_front_of_an_api_for_its_link_alone(page, served):
    command = [*COMMAND, "--url", served.url, "--api-key", served.api_key, "console", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = process.stdout.readline().strip()
            page.goto(link)
            expect(page.get_by_role("link", name="ann")).to_be_visible()
            base = link.partition("/console")[0]
            assert (
                "token" not in page.url
                and httpx.post(f"{base}/v1/erase", json={"space": "ann"}).status_code == 401
            )
            assert "default-src 'none'" in httpx.get(f"{base}/console").headers["Content-Security-Policy"]
            assert httpx.get(f"{base}/console/__init__.py").status_code == 404
        finally:
            process.terminate()
    assert "Prefers email" in texts(served.client.space("ann").memories())
