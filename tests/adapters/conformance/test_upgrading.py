from memcroft import ConfigurationError
from tests.support.agents import texts


async def test_every_turn_names_the_upgrade_and_its_writes_follow_once_that_is_done(start, api, caplog):
    app = start(on_error=(errors := []).append)
    api.is_old = True
    for said in ("I keep bees.", "I keep hens."):
        errors.clear(), caplog.clear()
        await app.turn(said)
        assert {type(error) for error in errors} == {ConfigurationError} and "cdk deploy" in caplog.text
    api.is_old = False
    await app.turn("I keep ants.")
    assert texts(api.ann)[::2] == ["I keep bees.", "I keep hens.", "I keep ants."]
