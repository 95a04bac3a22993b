"""A stack upgrades in place. `make test-upgrade` also upgrades a deployed 1.0 in the emulator."""

import json
from pathlib import Path

from tests.support.node import put_node_on_path

put_node_on_path()


def test_the_table_the_api_and_the_logs_of_1_0_keep_their_ids_and_properties():
    from aws_cdk import App

    from memcroft_infra.app import add_stack

    app = App(context={"aws:cdk:bundling-stacks": []})
    add_stack(app, {})
    template = app.synth().get_stack_by_name("Memcroft").template
    for section, released in json.loads((Path(__file__).parent / "stack-1.0.json").read_text()).items():
        assert {name: template[section].get(name) for name in released} == released
