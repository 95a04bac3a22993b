"""Every change is made against what was shown, and the page says truly what became of it."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import button, correct, link, move, region
from tests.support.talk import assistant, call, calling, contents, result, texts, user


@pytest.fixture
def dialog(page):
    return page.get_by_role("dialog")


def overtake(page, operation, change):
    """Make a colleague's change after the page's last check, as its request sets out."""

    def first(route):
        change()
        route.continue_()

    page.route(f"**/v1/{operation}", first, times=1)


def lose_replies(page, operation, times):
    page.route(f"**/v1/{operation}", lambda route: (route.fetch(), route.abort()), times=times)


def test_replacing_or_forgetting_a_turn_keeps_a_fact_that_was_corrected_meanwhile(page, dialog, ann, visit):
    visit(space="ann", memory=ann.get("birch").source.memories[0])
    correct(page, "I now work at Cedar")
    expect(dialog).to_contain_text("Works at Birch")
    ann.update("birch", text="Works at Beech")
    button(dialog, "Replace").click()
    expect(dialog.get_by_role("alert")).to_contain_text("Nothing was replaced")
    expect(dialog).to_contain_text("Works at Beech")
    expect(dialog).to_contain_text("It was: Works at Birch")
    page.keyboard.press("Escape")
    button(page.locator("aside"), "Cancel").click()
    button(dialog, "Discard").click()

    button(page, "Forget").click()
    expect(dialog).to_contain_text("Works at Beech")
    overtake(page, "forget", lambda: ann.update("birch", text="Works at Box"))
    button(dialog, "Forget").click()
    expect(dialog.get_by_role("alert")).to_contain_text("The forget stopped")
    expect(dialog).to_contain_text("It was: Works at Beech")
    assert ann.get("birch").text == "Works at Box"


def test_a_new_note_with_the_same_id_is_not_overwritten(page, dialog, ann, visit):
    visit(space="ann", memory="contact")
    correct(page, "Prefers phone")
    overtake(
        page, "update", lambda: (ann.forget(ids=["contact"]), ann.remember("Has no phone", id="contact"))
    )
    expect(dialog).to_contain_text("The old text is not kept")
    button(dialog, "Replace").click()
    expect(region(page, "Theirs")).to_contain_text("Has no phone")
    expect(page.get_by_label("Text")).to_have_value("Prefers phone")
    assert ann.get("contact").text == "Has no phone"


def test_a_corrected_fact_is_recalled_first_and_goes_with_its_message(page, dialog, ann, visit):
    turn = ann.persist([user("My dog is Rex, a collie", at="2024-01-01T00:00Z")], "pets").receipts[0].turn
    ann.remember("Her dog is Rex", id="dog", sources=[turn], scope="/pets", importance=0.9)
    visit(space="ann", view="recall", query="is my dog Rex, a collie?", memory="dog")
    correct(page, "Her dog is Max")
    expect(dialog).to_contain_text("stays in the fact's history")
    overtake(page, "remember", lambda: ann.remember("Her dog is Tex", sources=[turn], supersedes="dog"))
    button(dialog, "Replace").click()
    expect(region(page, "Theirs")).to_contain_text("Her dog is Tex")
    button(page, "Save").click()
    expect(dialog).to_contain_text("stays in the fact's history")
    button(dialog, "Replace").click()
    expect(region(page, "History").get_by_role("link")).to_contain_text(["Rex", "Tex", "Max"])
    expect(page.locator("aside p.text")).to_have_text("Her dog is Max")
    hits = page.locator("main a.card")
    expect(hits.first).to_contain_text("Her dog is Max")
    expect(hits.nth(1)).to_contain_text("a collieturnoutdated")
    ann.forget(ids=[turn])
    assert [text for text in texts(ann.memories(include_superseded=True)) if "dog" in text] == []


def test_a_field_is_set_and_cleared_only_as_it_was_shown(page, dialog, ann, visit):
    ann.set_profile(allergies=["nuts"])
    visit(space="ann", field="allergies")
    button(page, "Correct").click()
    page.get_by_role("textbox").fill("nuts\nfish")
    button(page, "Save").click()
    overtake(page, "set-profile", lambda: ann.set_profile(allergies=["nuts", "eggs"]))
    button(dialog, "Replace").click()
    expect(region(page, "Theirs").locator(".value > a")).to_have_text(["nuts", "eggs"])
    page.get_by_role("textbox").fill("nuts\nfish\neggs")
    button(page, "Save").click()
    button(dialog, "Replace").click()
    button(page, "Clear").click()
    overtake(page, "set-profile", lambda: ann.set_profile(allergies=["nuts", "fish", "eggs", "soy"]))
    button(dialog, "Clear").click()
    expect(page.locator("#notice")).to_contain_text("Nothing was cleared")
    expect(page.locator("aside .value > a")).to_have_text(["nuts", "eggs", "fish", "soy"])


def test_a_topic_goes_with_its_replies_and_tool_traffic_and_enter_forgets_nothing(page, dialog, ann, visit):
    booking = [calling(call("a", "book", who="Kim")), result("a", "Tuesday"), assistant("Kim will see you")]
    ann.persist([user("Find a divorce lawyer"), *booking, user("Bye")], "law")
    ann.remember("Hearing in March", scope="/divorce")
    ann.remember("Costs 300 an hour", id="cost", categories=["divorce"])
    visit(space="ann", memory="birch")
    button(page, "Forget").click()
    dialog.get_by_role("checkbox").press("Enter")
    dialog.get_by_role("checkbox").press("Space")
    expect(dialog).to_contain_text("2 memories will go")
    expect(dialog.get_by_role("checkbox")).to_be_focused()
    assert ann.get("birch")

    move(page, space="ann", view="forget", about="divorce")
    page.get_by_label("Costs 300").uncheck()
    page.reload()
    button(page, "Review and forget").click()
    going = ["Find a divorce lawyer", "Kim will see you", "Hearing in March"]
    expect(region(dialog, "Will go").locator(".text")).to_have_text(going)
    expect(region(dialog, "Other messages that go too").locator(".card")).to_contain_text(["Kim", "Tuesday"])
    button(dialog, "Forget").click()
    expect(dialog).to_have_count(0)
    assert contents(ann.history("law")) == ["Bye"] and "Kim" not in ann.recall("Kim").context
    assert ann.get("cost") and ann.count(scope="/divorce") == 0


def test_after_a_lost_reply_the_page_checks_or_says_that_it_cannot_tell(page, dialog, ann, visit):
    notice = page.locator("#notice")
    visit(space="ann", view="memories", memory="contact")
    for text, times in (("Prefers phone", 1), ("Prefers post", 2)):
        lose_replies(page, "update", times)
        correct(page, text)
        expect(dialog).to_contain_text("The old text is not kept")
        button(dialog, "Replace").click()
        if times == 2:
            expect(dialog.get_by_role("alert")).to_contain_text("cannot tell whether the change was made")
            button(dialog, "Replace").click()
        expect(page.locator("aside p.text")).to_have_text(text)
    expect(notice).to_have_text("Corrected.")
    assert ann.get("contact").version == 3
    lose_replies(page, "forget", 1)
    button(page, "Forget").click()
    expect(region(dialog, "Will go")).to_be_visible()
    button(dialog, "Forget").click()
    expect(notice).to_contain_text("a check shows that it is forgotten")
    expect(link(page, "Prefers post")).to_have_count(0)
