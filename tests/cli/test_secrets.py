import pytest
from typer.testing import CliRunner

from memcroft_cli.main import app
from tests.support.talk import assistant, user

SECRET = "Tr0ub4dor&3"
SAID = f"my password is {SECRET}"


def printed(store, *arguments):
    done = CliRunner().invoke(app, ["--url", store.url, *arguments, "-s", "ann"], catch_exceptions=False)
    return done.stdout


@pytest.mark.parametrize("setting", ["hide", "keep"])
def test_hidden_secrets_are_printed_only_with_the_flag(open_store, setting):
    store = open_store("sqlite", secrets=setting)
    ann = store.client.space("ann")
    ann.persist([user(SAID), assistant(f"I have noted {SECRET} for you")], "s")
    ann.remember(SAID, id="n", metadata={"password": SECRET})
    for command in (["recall", "my password"], ["list"], ["show", "n"], ["history", "s"]):
        for form in ([], ["--json"]):
            assert (SECRET in printed(store, *command, *form)) == (setting == "keep"), command
            assert SECRET in printed(store, *command, *form, "--show-secrets"), command
    assert (SECRET in printed(store, "remember", SAID, "--json")) == (setting == "keep")
    assert SECRET in printed(store, "export")


def test_a_note_can_be_saved_to_be_shown(open_store):
    store = open_store("sqlite", secrets="hide")
    printed(store, "remember", f"The guest wifi password is {SECRET}", "--show-secrets")
    assert SECRET in printed(store, "recall", "guest wifi password", "--context")
