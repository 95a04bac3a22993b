"""The overview and the briefing, and what each credential is offered."""

import re
from datetime import datetime, timedelta, timezone

from playwright.sync_api import expect

from memcroft.engine.access import Keys
from memcroft.engine.dispatch import Engine
from tests.support.browser import button, correct, link, move, region, sign_in, tab_to
from tests.support.server import Server
from tests.support.talk import assistant, call, calling, contents, result, user

SUMMARY = "The user moved to York, and the address change failed."


def shop(space):
    """Three visits, which are stored in another order than they were made in."""

    def visit(session, day, *said):
        space.persist([{**one, "at": f"2024-03-{day}T09:00Z"} for one in said], session)

    moving = [calling(call("a", "change_address", town="York")), result("a", "Too late", is_error=True)]
    visit("moving", 20, user("I have moved to York"), *moving, assistant("The address change failed"))
    refund = [calling(call("b", "refund", order="A-1")), result("b", "R-7"), assistant("Refunded")]
    visit("refund", 10, user("I live in Leeds, and want a refund"), *refund)
    visit("pickup", 15, user("Collect the boots"), calling(call("c", "book_pickup", order="A-1")))
    space.propose_profile("location", "Leeds", quote="I live in Leeds")
    space.propose_profile("location", "York", quote="I have moved to York")
    space.wait()


def values(space, field):
    return [one.value for one in space.profile().fields.get(field, [])]


def cited(page):
    return page.locator("main div.card[aria-current]")


def test_support_work_on_dynamodb_through_the_api(page, open_store, models):
    models.chat = lambda system, asked: {"facts": [], "summary": SUMMARY * ("York" in asked)}
    store, dialog = open_store("dynamodb", extractor="bedrock"), page.get_by_role("dialog")
    shop(maya := store.client.space("maya"))
    with Server(Engine(store.table), require_key=True) as server:
        sign_in(page, server.url, Keys(store.table).create(), space="maya")
        told = [f"moving{SUMMARY}", "pickupNo summary. It began: “Collect the boots”", "refund"]
        expect(region(page, "Conversations").get_by_role("link")).to_contain_text(told)
        actions = region(page, "Actions").locator(".card")
        expect(actions.locator(".badge")).to_have_text(["failed", "unfinished", "succeeded"])
        link(page, "Unfinished 1").click()
        page.reload()
        expect(actions).to_contain_text(["book_pickup"])
        actions.click()
        expect(cited(page)).to_contain_text(re.compile("Calls book_pickup.*No result was recorded"))
        page.go_back()

        location = page.get_by_role("group", name="Location")
        expect(location).to_contain_text("Yorknoted by the assistant2024-03-20")
        link(location, "“I have moved to York”").click()
        expect(cited(page)).to_contain_text("I have moved to York")
        expect(page.locator(".told")).to_contain_text(SUMMARY)
        page.go_back()
        link(location, "Change").click()
        expect(region(page, "Earlier values")).to_contain_text("“I live in Leeds”")
        button(page, "Correct").click()
        page.get_by_role("textbox", name="Location").fill("Hull")
        button(page, "Save").click()
        button(dialog, "Replace").click()
        expect(location).to_contain_text("Hullset by the application")
        button(page, "Correct").click()
        page.get_by_role("textbox", name="Location").fill("Bath")
        button(page, "Save").click()
        button(dialog, "Replace").click()
        expect(region(page, "Earlier values")).to_contain_text("Hull")
        assert values(maya, "location") == ["Bath"]

        move(page, space="maya", view="briefing", query="Did I get a refund?")
        link(region(page, "Recalled"), "want a refund").click()
        button(page, "Forget").click()
        dialog.get_by_label("Refunded").check()
        expect(region(dialog, "Other messages that go too").locator(".card")).to_have_count(2)
        button(dialog, "Forget").click()
        expect(region(page, "Recently done").get_by_role("link")).to_have_count(2)
        assert maya.history("refund") == [] and not store.faults("maya")


def test_the_keyboard_sets_a_list_and_clears_it(page, ann, visit):
    visit(space="ann")
    expect(link(page, "Allergies")).to_be_visible()
    tab_to(page, "Allergies")
    expect(button(page, "Set")).to_be_visible()
    tab_to(page, "Set", most=2)
    expect(page.get_by_role("textbox", name="Allergies")).to_be_focused()
    page.keyboard.type("nuts\neggs")
    tab_to(page, "Save", most=1)
    expect(button(page.get_by_role("dialog"), "Cancel")).to_be_focused()
    tab_to(page, "Replace", most=1)
    expect(button(page, "Clear")).to_be_visible()
    assert values(ann, "allergies") == ["nuts", "eggs"]
    tab_to(page, "Clear", most=5)
    expect(region(page, "Will be deleted, though their messages stay").locator(".card")).to_have_count(2)
    tab_to(page, "Clear", most=1)
    expect(button(page, "Set")).to_be_visible()
    page.keyboard.press("Escape")
    expect(link(page, "Allergies")).to_be_focused()
    assert values(ann, "allergies") == []


def test_the_briefing_is_what_an_adapter_adds(page, served, ann, visit):
    from langchain.agents import create_agent

    from memcroft_langgraph import MemcroftMiddleware
    from tests.support import langchain_model

    question = "Which boots do I like?"
    shop(ann)
    ann.remember_many({"text": f"Likes the boots of maker {number}"} for number in range(100, 115))
    # An adapter leaves out the same words from an hour ago, and asks for spare hits in their place.
    ann.persist([user(question, at=datetime.now(timezone.utc) - timedelta(hours=1))], "elsewhere")
    model, history = langchain_model.ScriptedModel(), []

    def added(space, text):
        options = {"url": served.url, "api_key": served.api_key, "timeout": 60, "recall_timeout": 60}
        memory = MemcroftMiddleware(user_id=space, session_id="today", **options)
        agent = create_agent(model, [langchain_model.weather], middleware=[memory])
        first = len(model.prompts)
        history[:] = agent.invoke({"messages": [*history, user(text)]})["messages"]
        return model.prompts[first][-1][1].removesuffix(text)

    def shown(text):
        page.get_by_label("Message").fill(text)
        with page.expect_response("**/v1/briefing"):
            button(page, "Show").click()
        expect(page.locator("[aria-busy]")).to_have_count(0)
        return page.locator("pre.context").text_content()

    visit(space="ann", view="briefing")
    model.script = [langchain_model.call(city="Oslo")]
    text = shown(question)
    assert text == added("ann", question)
    inside = text.removeprefix("<memory>\n").removesuffix("\n</memory>\n\n")
    expect(page.locator(".total")).to_contain_text(f"{len(inside):,} characters of the 4,000")
    titles = ["Profile", "Last conversation", "Recently done", "Recalled"]
    sizes = [
        f"{title}{len(part):,} characters" for title, part in zip(titles, inside.split("\n\n"), strict=True)
    ]
    expect(page.locator("main .loaded > section > h3")).to_have_text(sizes)
    expect(page.locator("a.line")).to_have_text(re.findall(r"(?m)^- .*", inside))
    assert inside != ann.briefing([user(question)], "other").context
    link(page, "book_pickup").first.click()
    expect(page.locator("aside p.text")).to_contain_text("book_pickup")

    page.reload()
    page.get_by_label("Session").select_option("today")
    assert shown("and which maker?") == added("ann", "and which maker?")
    move(page, space="ann", view="sessions", session="today")
    link(page, "Its briefing now").last.click()
    expect(page.locator("main .card.user")).to_contain_text("and which maker?")
    expect(region(page, "Recalled")).to_contain_text("Likes the boots")

    history.clear()
    move(page, space="bob", view="briefing")
    assert shown(question) == added("bob", question)

    # After a pause, the last conversation is in the prompt itself, though the store is sent only its end.
    history[:] = [(assistant if number % 2 else user)(f"Let us plan walk {number}") for number in range(10)]
    cy = served.client.space("cy")
    cy.persist([{**one, "at": f"2024-03-0{1 + (number > 1)}"} for number, one in enumerate(history)], "today")
    cy.remember("Likes red boots")
    move(page, space="cy", view="briefing", session="today")
    text = shown(question)
    assert text == added("cy", question) and "Today is" in text and "Last conversation" not in text


def test_calls_with_one_id_are_paired_in_order_and_a_failure_is_shown(page, ann, visit):
    ann.persist([calling(call("x", "pay", to="cut off"))], "pay")
    both = calling(call("x", "pay", to="Al"), call("x", "pay", to="Bo"))
    ann.persist([both, result("x", "Paid Al"), result("x", "Bo has no account", is_error=True)], "pay")
    visit(space="ann", view="sessions", session="pay")
    outcomes = [
        re.compile("cut off.*unfinished"),
        re.compile("Al.*ResultPaid Al"),
        re.compile("Bo.*failedBo has"),
    ]
    expect(page.locator(".call")).to_have_text(outcomes)
    expect(page).to_have_title("ann · pay · Memcroft")


def test_dates_are_when_things_were_said_and_as_of_is_the_command_lines(page, ann, visit):
    shop(ann)
    visit(space="ann", view="sessions")
    names = page.locator(".side li a > span:first-child")
    expect(names).to_have_text(["job talk", "moving", "pickup", "refund"])
    for asked, found in (
        ("2024-03-15", ["job talk", "pickup"]),
        (f"{datetime.now(timezone.utc):%Y-%m}", ["job talk"]),
    ):
        page.get_by_role("searchbox").fill(asked)
        expect(names).to_have_text(found)
    for moment, is_known in (("2024-03-15", False), ("2024-03-15 09:00 UTC", True)):
        move(page, space="ann", view="recall", query="collect the boots", as_of=moment)
        expected = ann.recall("collect the boots", as_of=moment.removesuffix(" UTC")).context
        expect(page.locator("pre.context")).to_have_text(expected)
        assert ("Collect" in expected) is is_known


def test_a_read_only_key_is_offered_no_change(page, served, ann, visit):
    shop(ann)
    visit("wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    visit(Keys(served.table).create(space="ann", read_only=True), space="bob")
    expect(page.get_by_role("alert")).to_contain_text("the space bob, which your credential cannot read")
    link(page, "Open ann").click()
    expect(region(page, "Actions").locator(".card")).to_have_count(3)
    expect(link(page, re.compile("^(Forget|Change|Allergies)"))).to_have_count(0)
    for opener in ("History: Location", "Prefers email"):
        link(page, opener).click()
        expect(page.locator("aside")).to_contain_text("This credential is read-only")
        expect(page.get_by_role("button")).to_have_text(["Sign out", "Close"])
    for place, text in (
        ({"view": "forget"}, "read-only"),
        ({"view": "sessions", "session": "refund"}, "R-7"),
    ):
        move(page, space="ann", **place)
        expect(page.locator("main")).to_contain_text(text)
        expect(page.get_by_role("button")).to_have_text(["Sign out"])


def test_an_end_user_is_offered_only_their_own_words_and_values(page, served, ann, visit):
    shop(ann)
    ann.set_profile(name="Ann", diet=["vegan"])
    asked, *_, answer = (one.turn for one in ann.history("refund"))
    aside = page.locator("aside")
    visit(Keys(served.table).create(space="ann", end_user=True))
    expect(region(page, "Conversations").get_by_role("link")).to_have_count(4)
    assert region(page, "Actions").count() == 0
    link(page, "History: Name").click()
    expect(aside).to_contain_text("Only the application can change this field.")
    link(page, "Change: Diet").click()
    button(aside, "Correct").click()
    aside.get_by_role("textbox").fill("no nuts")
    button(aside, "Save").click()
    button(page, "Replace").click()
    expect(aside.locator(".value")).to_contain_text(["veganset by the application", "no nutsset by the user"])

    for memory, text, offered in (
        ("contact", "email", []),
        (answer, "Refunded", []),
        (asked, "Leeds", ["Correct", "Forget"]),
    ):
        move(page, space="ann", view="memories", memory=memory)
        expect(aside.locator("p.text")).to_contain_text(text)
        expect(aside.get_by_role("button")).to_have_text(["Close", *offered])
    correct(page, "I want my money back")
    button(page, "Replace").click()
    expect(aside.locator("p.text")).to_have_text("I want my money back")
    assert contents(ann.history("refund"))[0] == "I want my money back"
    link(page.locator("nav"), "Forget").click()
    expect(region(page, "Redact a text")).to_contain_text("An end user's credential cannot")
    move(page, space="ann", view="briefing", query="my refund", session="moving")
    expect(region(page, "Profile")).to_contain_text("no nuts")
    assert "R-7" not in page.content()
