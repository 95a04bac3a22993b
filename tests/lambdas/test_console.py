import asyncio
import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlsplit

import httpx
from playwright.sync_api import expect

from memcroft import limits
from memcroft.engine.access import Keys
from memcroft.ranking.score import WEIGHTS
from tests.support.browser import button, correct, link, move, region, sign_in, tab_to
from tests.support.command import console, memcroft
from tests.support.talk import assistant, texts, user

HOSTILE = "<img src=x onerror=\"document.title='owned'\"><script>document.title='owned'</script>"
SECRET = "Tr0ub4dor&3"


def tool_call(id, **arguments):
    return {"id": id, "type": "function", "function": {"name": "weather", "arguments": json.dumps(arguments)}}


def test_tool_calls_of_adapters_and_sdks_are_paired_with_their_results(page, served, ann, visit):
    from tests.support.drivers.for_camel import Camel
    from tests.support.drivers.for_langchain import LangChain
    from tests.support.drivers.for_llamaindex import LlamaIndex
    from tests.support.drivers.for_strands import Strands

    async def talk():
        for driver in (LlamaIndex, Camel, LangChain, Strands):
            agent = driver(url=served.url, api_key=served.api_key)
            await agent.turn("Is it wet?", session=driver.__name__, tool_rounds=2)

    # Playwright has this thread's event loop.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(asyncio.run, talk()).result()
    cities = {"a": "Oslo 0", "b": "Oslo 1"}
    backwards = [(id, f"Drizzle in {cities[id]}") for id in "ba"]
    results = [{"role": "tool", "tool_call_id": id, "content": text} for id, text in backwards]
    openai = [tool_call(id, city=city) for id, city in cities.items()]
    ann.persist([assistant(None, tool_calls=openai), *results], "OpenAI")
    langchain = [{"id": id, "name": "weather", "args": {"city": city}} for id, city in cities.items()]
    ann.persist([assistant("", tool_calls=langchain), *results], "Plain")
    uses = [{"toolUse": {"toolUseId": id, "name": "weather", "input": {"city": cities[id]}}} for id in cities]
    answers = [{"toolResult": {"toolUseId": id, "content": [{"text": text}]}} for id, text in backwards]
    ann.persist([assistant(uses), user(answers)], "Converse")

    visit(space="ann", view="sessions")
    for session in ("LlamaIndex", "Camel", "LangChain", "Strands", "OpenAI", "Plain", "Converse"):
        link(page, session).click()
        expect(page.get_by_role("heading", name=session)).to_be_visible()
        expect(page.locator(".call > b")).to_have_text(["Calls weather"] * 2)
        expect(page.locator(".call > pre")).to_have_text(['{"city": "Oslo 0"}', '{"city": "Oslo 1"}'])
        expect(page.locator(".call .result pre")).to_contain_text([" in Oslo 0", " in Oslo 1"])
        expect(page.locator("main")).not_to_contain_text("(no text)")
    printed = memcroft("--url", served.direct_url, "history", "Camel", "--space", "ann").stdout
    assert 'calls weather({"city": "Oslo 0"})' in printed
    assert 'weather({"city": "Oslo 1"}) gave: Drizzle in Oslo 1' in printed


def test_long_texts_open_in_full_and_secrets_are_absent_until_revealed(page, ann, visit):
    said = [user("word " * 6000 + "END"), user(f"My router password is {SECRET}")]
    said.append(assistant(None, tool_calls=[tool_call("a", password=SECRET)]))
    ann.persist(said, "help")
    visit(space="ann", view="sessions", session="help")
    button(page, "Show all 30,003 characters").click()
    expect(page.locator("main .text").first).to_contain_text("END")
    link(page, "Its memory").last.click()
    expect(page.locator("aside p.text")).to_have_text("My router password is [redacted password]")
    assert "Tr0ub4dor" not in page.content()
    for where in (page.locator(".call"), page.locator("aside")):
        button(where, "Reveal secrets").click()
        expect(where).to_contain_text(SECRET)
        button(where, "Mask secrets").click()
    move(page, space="ann", view="briefing", session="help", message=2)
    expect(page.locator("main .card.user")).to_contain_text("My router password is [redacted password]")
    assert "Tr0ub4dor" not in page.content()
    for view in ("Memories", "Overview"):
        link(page.locator("nav"), view).click()
        expect(page.locator("main")).to_contain_text("[redacted password]")
        assert "Tr0ub4dor" not in page.content()


def test_a_space_opens_on_what_is_known_with_corrections_above_what_they_correct(page, ann, visit):
    ann.persist([user("I live in London", at="2024-01-01T00:00Z")], "one")
    ann.persist([user("Actually I no longer live in London, I moved to Berlin")], "two")
    ann.set_profile(allergies=["peanuts"])
    visit()
    link(page, "ann").click()
    expect(region(page, "Profile")).to_contain_text("peanuts")
    for new, how, old in (
        ("Works at Birch", "Replaces", "Works at Acme"),
        ("Berlin", "Said earlier", "I live in London"),
    ):
        entry = page.locator(".known").filter(has_text=new)
        expect(entry.get_by_role("group", name=how)).to_contain_text(old)
    expect(page.get_by_text("I live in London", exact=True)).to_have_count(1)


def test_the_keyboard_follows_a_fact_to_its_transcript_and_focus_returns(page, served, visit):
    for number in range(70):
        served.client.space(f"user-{number}").remember("Hello")
    visit()
    expect(link(page, "user-69")).to_be_visible()
    page.keyboard.type("ann\n")
    expect(page.get_by_text("Works at Birch")).to_be_visible()
    tab_to(page, "Works at Birch", most=20)
    expect(region(page, "Sources")).to_contain_text("I now work at Birch")
    expect(region(page, "History").get_by_role("link")).to_contain_text(["superseded", "Birch"])
    page.keyboard.press("Escape")
    expect(link(page, "Works at Birch")).to_be_focused()
    page.keyboard.press("Enter")
    expect(region(page, "Sources")).to_be_visible()
    tab_to(page, "job talk, message 3")
    expect(page.locator("main div.card[aria-current]")).to_contain_text("I now work at Birch")
    link(page, "Spaces").click()
    expect(link(page, "user-69")).to_be_visible()
    page.keyboard.type("ann\n")
    tab_to(page, "Recall", most=4)
    expect(page.get_by_label("Question")).to_be_focused()


def test_a_recall_repeats_an_agents_own_explains_itself_and_opens_in_another_tab(page, served, ann, visit):
    ann.remember("Email invoices monthly", scope="/customers", owner="bo", private=True)
    served.client.space("handbook").remember("Answer each email within a day", scope="/customers")
    earlier = [user("How should we email her?"), assistant("I can check.")]
    agents = ann.recall(
        "and how often?", conversation=earlier, scope="/customers", viewer="bo", also=["handbook"]
    )
    assert {"Email invoices monthly", "Answer each email within a day"} <= set(texts(agents))
    visit(space="ann", view="recall")
    page.locator("summary").click()
    typed = {"Question": "and how often?", "Scope": "/customers", "Viewer": "bo", "Shared spaces": "handbook"}
    typed["Conversation"] = "user: How should we email her?\nassistant: I can check."
    for label, value in typed.items():
        page.get_by_label(label).fill(value)
    button(page, "Recall").click()
    link(page, "within a day").click()
    address, page = page.url, page.context.new_page()
    sign_in(page, served.url, served.api_key, **dict(parse_qsl(urlsplit(address).fragment)))
    expect(page.locator("aside p.text")).to_have_text("Answer each email within a day")
    expect(page).to_have_title("ann · Recall · Memcroft")
    assert page.locator("pre.context").text_content() == agents.context
    expect(page.get_by_label("Viewer")).to_have_value("bo")
    expect(region(page, "What the parts of a score mean")).to_contain_text("saved on purpose")
    script = httpx.get(f"{served.url}/console/hits.js").text
    assert [name for name in WEIGHTS if f"\n  {name}: " not in script] == []


def test_forgetting_lists_exactly_what_goes_stays_and_comes_back(page, ann, visit):
    dialog = page.get_by_role("dialog")
    visit(space="ann", memory="birch")
    for choice in ("Cancel", "Forget"):
        button(page.locator("aside"), "Forget").click()
        expect(dialog).to_contain_text(
            re.compile("Forget “Works at Birch”.*In the space ann.*1 memory will go\\.")
        )
        expect(region(dialog, "Will go").locator(".text")).to_have_text(["Works at Birch"])
        expect(region(dialog, "Will be current again").locator(".text")).to_have_text(["Works at Acme"])
        assert ann.get("birch")
        dialog.get_by_label("I now work at Birch").check()
        expect(dialog).to_contain_text("2 memories will go, with 1 message")
        button(dialog, choice).click()
        expect(dialog).to_have_count(0)
    assert set(texts(ann.memories())) == {"I work at Acme", "Noted", "Works at Acme", "Prefers email"}

    move(page, space="ann", view="sessions", session="job talk")
    button(page, "Forget session").click()
    expect(dialog).to_contain_text("3 memories will go")
    ann.persist([user("Said after the list was read")], "job talk")
    button(dialog, "Forget").click()
    expect(dialog.get_by_role("alert")).to_contain_text("Nothing was forgotten")
    expect(region(dialog, "Will go")).to_contain_text("Said after the list was read")
    button(dialog, "Forget").click()
    expect(page.locator("main")).to_contain_text("No sessions.")
    expect(page.locator("main")).not_to_contain_text("job talk")
    assert texts(ann.memories()) == ["Prefers email"]


def test_a_topic_is_forgotten_a_text_redacted_and_the_space_erased(page, ann, visit):
    dialog = page.get_by_role("dialog")
    ann.remember_many([{"text": "The divorce is final"}, {"text": "Her divorce lawyer is Kim"}])
    visit(space="ann", view="forget")
    page.get_by_role("searchbox", name="Topic").fill("divorce")
    page.keyboard.press("Enter")
    page.get_by_label("lawyer").uncheck()
    button(page, "Review and forget").click()
    expect(region(dialog, "Will go").locator(".text")).to_have_text(["The divorce is final"])
    button(dialog, "Forget").click()
    expect(dialog).to_have_count(0)
    assert [text for text in texts(ann.memories()) if "divorce" in text] == ["Her divorce lawyer is Kim"]

    page.get_by_label("Text to remove").fill("Birch")
    button(page, "Redact").click()
    expect(dialog).to_contain_text("It is in 2 memories and 1 message.")
    button(dialog, "Redact").click()
    expect(page.locator("#notice")).to_contain_text("Redacted 2 memories and 1 message")
    assert ann.history("job talk")[-1].content == "I now work at [redacted]"

    button(page, "Erase space").click()
    button(dialog, "Erase").click()
    expect(dialog.get_by_role("alert")).to_contain_text("not the space's name")
    assert ann.count() == 6
    expect(dialog).to_contain_text("It holds 7 memories and 1 session.")
    ann.remember("Written after the count")
    dialog.get_by_role("textbox").fill("ann")
    button(dialog, "Erase").click()
    expect(dialog.get_by_role("alert")).to_contain_text("This try changed nothing")
    expect(dialog).to_contain_text("It holds 8 memories")
    button(dialog, "Erase").click()
    expect(page.get_by_text("Nothing is stored yet")).to_be_visible()
    assert ann.count() == 0
    page.go_back()
    expect(page.get_by_text("There is no space named ann")).to_be_visible()
    expect(button(page, "Erase space")).to_have_count(0)


def test_a_correction_says_first_what_comes_back_and_passes_on_warnings(page, ann, visit, models):
    dialog = page.get_by_role("dialog")
    visit(space="ann", memory=ann.get("birch").source.memories[0])
    correct(page, "I now work at Cedar")
    expect(region(dialog, "Facts that depend on the old text, and will go")).to_contain_text("Works at Birch")
    expect(region(dialog, "Will be current again")).to_contain_text("Works at Acme")
    models.denied = True
    with page.expect_response("**/v1/update") as reply:
        button(dialog, "Replace").click()
    expect(page.locator("#notice")).to_contain_text(f"Corrected. {reply.value.json()['warnings'][0]}")
    expect(page.locator("aside p.text")).to_have_text("I now work at Cedar")
    assert ann.get("birch") is None and ann.get("acme").superseded_by is None


def test_a_draft_outlasts_escape_other_cards_back_blanks_and_a_conflict(page, ann, visit):
    dialog, text = page.get_by_role("dialog"), page.get_by_label("Text", exact=True)
    visit(space="ann", view="memories")
    link(page, "Prefers email").click()
    correct(page, "   ")
    expect(page.get_by_role("alert")).to_contain_text("needs some text")
    text.fill("Prefers phone")
    for leave in (lambda: page.keyboard.press("Escape"), link(page, "Works at Birch").click, page.go_back):
        leave()
        button(dialog, "Keep editing").click()
        expect(text).to_have_value("Prefers phone")
        expect(page).to_have_url(re.compile("memory=contact"))
    ann.update("contact", text="Prefers letters")
    button(page, "Save").click()
    expect(region(page, "Theirs")).to_contain_text("Prefers letters")
    expect(text).to_have_value("Prefers phone")
    button(page, "Save").click()
    button(dialog, "Replace").click()
    expect(page.locator("aside p.text")).to_have_text("Prefers phone")
    button(page, "Correct").click()
    text.fill("Never mind")
    link(page, "Works at Birch").click()
    button(dialog, "Discard").click()
    expect(page.locator("aside p.text")).to_have_text("Works at Birch")
    assert ann.get("contact").text == "Prefers phone"


def test_leaving_closes_a_dialog_and_a_forget_in_flight_cannot_be_cancelled(page, ann, visit):
    dialog, held = page.get_by_role("dialog"), []
    visit(space="bob")
    expect(page.get_by_text("There is no space named bob")).to_be_visible()
    move(page, space="ann", memory="contact")
    button(page, "Forget").click()
    page.go_back()
    expect(dialog).to_have_count(0)
    page.go_forward()
    page.route("**/v1/forget", lambda route: held.append(route))
    button(page, "Forget").click()
    expect(region(dialog, "Will go")).to_be_visible()
    with page.expect_request("**/v1/forget"):
        button(dialog, "Forget").click()
    page.keyboard.press("Escape")
    expect(button(dialog, "Cancel")).to_be_disabled()
    page.go_back()
    expect(dialog).to_have_count(0)
    held[0].abort()
    expect(page.locator("#notice")).to_contain_text("Some or all of it is still stored")
    assert ann.get("contact")


def test_a_reload_back_and_a_change_all_keep_the_place(page, ann, visit):
    ann.remember_many({"text": f"note {number}.", "scope": "/customers/acme"} for number in range(70))
    cards, dialog = page.locator("main .card"), page.get_by_role("dialog")
    visit(space="ann", view="memories")
    expect(link(page, "/ 75")).to_be_visible()
    page.get_by_label("Superseded too").check()
    expect(link(page, "/ 76")).to_be_visible()
    button(page, "Scopes under customers").click()
    page.reload()
    link(page, "acme 71").click()
    page.get_by_label("Kind").select_option("note")
    button(page, "Show more").click()
    link(page, "note 5.").click()

    def is_in_place(count, text):
        expect(cards).to_have_count(count)
        expect(link(page.locator("main"), text)).to_be_in_viewport()
        expect(link(page, f"acme {count}")).to_have_attribute("aria-current", "true")
        expect(page.get_by_label("Kind")).to_have_value("note")

    page.reload()
    is_in_place(71, "note 5.")
    link(page, "Sessions").dispatch_event("click")
    page.go_back()
    is_in_place(71, "note 5.")
    correct(page, "corrected")
    button(dialog, "Replace").click()
    is_in_place(71, "corrected")
    button(page, "Forget").click()
    expect(region(dialog, "Will go")).to_be_visible()
    button(dialog, "Forget").click()
    is_in_place(70, "note 6.")


def test_sessions_have_dates_and_a_search_and_a_message_has_an_address(page, ann, visit):
    for number in range(30):
        ann.persist([user("Hello", index=False)], f"call {number}")
    ann.persist([user(f"line {number}", index=False) for number in range(1, 251)], "long")
    visit(space="ann", view="sessions")
    expect(page.locator(".side li").first).to_contain_text(re.compile(r"long \d{4}-\d\d-\d\d.*250 messages"))
    link(page, "job talk").click()
    expect(page.locator("main .card").first).to_be_in_viewport()
    page.get_by_label("Name, summary or date").fill("LON")
    expect(page.get_by_text("1 match in all 32 sessions.")).to_be_visible()
    page.keyboard.press("Enter")
    link(page, "Latest").click()
    link(page, "#240").click()
    page.reload()
    cited = page.locator("main div.card[aria-current]")
    expect(cited).to_contain_text("line 240")
    expect(cited).to_be_in_viewport()


def test_spaces_are_in_order_and_a_search_says_how_far_it_looked(page, served, visit, monkeypatch):
    for number in (217, 30, *range(1, 10)):
        served.client.space(f"customer-{number}").remember("Hello")
    visit()
    names = ["ann", *(f"customer-{number}" for number in (*range(1, 10), 30, 217))]
    expect(page.locator("main .card")).to_have_text(names)
    for asked in ("217", "Customer-217"):
        page.get_by_role("searchbox").fill(asked)
        expect(page.locator("main .card")).to_have_text(["customer-217"])
        expect(page.get_by_text("1 match in all 12 spaces.")).to_be_visible()
    monkeypatch.setattr(limits, "EXACT_ROWS", 1)
    page.reload()
    expect(page.get_by_text("in an arbitrary 10 spaces. There are more.")).to_be_visible()
    button(page, "Look further").click()
    expect(page.get_by_text("1 match in all 12 spaces.")).to_be_visible()


def test_a_search_ignores_accents_opens_the_exact_name_and_keeps_its_place(page, served, visit):
    for name in ("Ann", "José", *(f"user-{number}" for number in range(101))):
        served.client.space(name).remember_many([{"text": "Hello"}], embed="never")
    cards, search = page.locator("main .card"), page.get_by_role("searchbox")
    visit()
    search.fill("jose")
    expect(cards).to_have_text(["José"])
    for name in ("Ann", "ann"):
        search.fill(name)
        search.press("Enter")
        expect(page).to_have_title(f"{name} · Overview · Memcroft")
        page.go_back()
        expect(search).to_have_value(name)
    search.fill("user")
    button(page, "Show more spaces").click()
    link(page, "user-100").click()
    for leave in (page.go_back, page.reload):
        leave()
        expect(cards).to_have_count(101)
        expect(search).to_have_value("user")


def test_a_long_card_opens_in_place_and_a_count_keeps_to_one_line(page, ann, visit):
    scope = "/" + "long" * 20
    ann.remember_many({"text": f"{number} {'word ' * 80}END", "scope": scope} for number in range(12))
    visit(space="ann", view="memories", scope=scope)
    counts = page.locator(".pick .count")
    expect(counts).to_have_text(["17", "1", "12"])
    lines = "one => { const r = new Range(); r.selectNodeContents(one); return r.getClientRects().length }"
    assert counts.last.evaluate(lines) == 1
    button(page, "Show all 406 characters").first.click()
    page.reload()
    expect(page.locator("main .card").first).to_contain_text("END")
    expect(page.locator("main .card").last).not_to_contain_text("END")


def test_stored_text_is_shown_as_text(page, served, visit):
    call = {"id": HOSTILE, "function": {"name": HOSTILE, "arguments": HOSTILE}}
    said = [user(HOSTILE, name=HOSTILE, metadata={HOSTILE: HOSTILE}), assistant(None, tool_calls=[call])]
    served.client.space(HOSTILE).persist(said, HOSTILE, scope=HOSTILE)
    visit()
    link(page, HOSTILE).click()
    link(page.locator("nav"), "Memories").click()
    page.locator("main .card:has(.badge.turn)").click()
    expect(page.locator("aside p.text")).to_have_text(HOSTILE)
    button(page, "Show metadata").click()
    link(page.locator("aside"), "message 1").click()
    expect(page.locator("main .card .text, .call pre")).to_have_text([HOSTILE] * 2)
    link(page, "Its memory").click()
    button(page, "Forget").click()
    expect(region(page, "Will go").locator(".text")).to_have_text([HOSTILE])
    markup = page.locator("#columns img, dialog img, body script")
    assert markup.count() == 0
    served.client.space(HOSTILE).set_profile(name=HOSTILE)
    for place, where in (
        ({"field": "name"}, page.locator("aside .value > a")),
        ({"outcome": "unknown"}, region(page, "Actions").locator("code")),
        ({"view": "briefing", "query": HOSTILE, "session": HOSTILE}, region(page, "Profile")),
    ):
        move(page, space=HOSTILE, **place)
        expect(where).to_contain_text("img src=x")
        assert markup.count() == 0


def test_a_phone_has_room_for_the_question_and_shows_what_was_opened(page, ann, visit):
    page.set_viewport_size({"width": 390, "height": 700})
    visit(space="ann", view="recall")
    page.get_by_label("Question").fill("work")
    assert page.get_by_label("Question").bounding_box()["width"] > 250
    page.keyboard.press("Enter")
    link(page, "Works at Birch").click()
    expect(page.locator("aside p.text")).to_be_in_viewport()
    link(page.locator("aside"), "message 3").click()
    expect(page.locator("main div.card[aria-current]")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    ann.set_profile(name="N" * 150)
    ann.persist([assistant(None, tool_calls=[tool_call("a", city="C" * 300)])], "s" * 100)
    for view in ("overview", "briefing"):
        move(page, space="ann", view=view, query="work")
        expect(page.locator("main")).to_contain_text("C" * 50)
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_draft_outlasts_the_end_of_a_sign_in_and_signing_out_leaves_nothing(
    page, served, ann, visit, monkeypatch
):
    monkeypatch.setattr(limits, "KEY_CACHE_SECONDS", 0)
    visit(key := Keys(served.table).create())
    link(page, "ann").click()
    link(page, "Prefers email").click()
    button(page, "Correct").click()
    page.get_by_label("Text").fill("Prefers phone")
    Keys(served.table).revoke(key)
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    ann.update("contact", text="Prefers letters")
    page.get_by_label("API key or token").fill(served.api_key)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Text")).to_have_value("Prefers phone")
    button(page, "Save").click()
    expect(region(page, "Theirs")).to_contain_text("Prefers letters")
    button(page, "Sign out").click()
    button(page, "Discard").click()
    expect(page.get_by_label("API key or token")).to_be_visible()
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_jobs_refresh_by_themselves_and_an_outage_says_so(page, ann, visit, models):
    page.route("**/v1/jobs", lambda route: route.abort())
    visit(space="ann", view="jobs")
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")
    page.unroute("**/v1/jobs")
    expect(page.get_by_text("No job is waiting")).to_be_visible()
    models.denied = True
    ann.remember("unembedded")
    expect(page.locator("main .card")).to_contain_text(["embed: retrying"])


def test_the_command_serves_every_tab_of_its_link_alone_and_restarts_on_its_port(page, served, local_store):
    with console("--url", served.url, "--api-key", served.api_key) as first:
        base = first.partition("/console")[0]
        page.goto(f"{base}/console")
        expect(page.get_by_role("alert")).to_contain_text("Open the link that `memcroft console` printed")
        assert page.locator("input").count() == 0
        page.goto(first)
        with page.context.expect_page() as opened:
            link(page, "ann").click(modifiers=["ControlOrMeta"])
        expect(opened.value.get_by_text("Prefers email")).to_be_visible()
        assert "token" not in page.url
        assert httpx.post(f"{base}/v1/erase", json={"space": "ann"}).status_code == 401
        assert "default-src 'none'" in httpx.get(f"{base}/console").headers["Content-Security-Policy"]
        assert httpx.get(f"{base}/console/__init__.py").status_code == 404
    with console("--url", local_store.url, port=urlsplit(base).port) as second:
        page.goto(second)
        memcroft(*shlex.split(page.locator("main pre").text_content())[1:])
    assert texts(local_store.client.space("ann").memories()) == ["I fly aisle"]
