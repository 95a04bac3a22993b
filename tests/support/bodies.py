"""A valid body for each operation, for tests that try every route."""

from memcroft.api.operations import OPERATIONS

_FIELDS = {
    "persist": {"messages": [{"role": "user", "content": "I fly aisle."}]},
    "recall": {"query": "which seat?"},
    "briefing": {"messages": [{"role": "user", "content": "which seat?"}]},
    "set-profile": {"fields": {"name": "Ann"}},
    "propose-profile": {"field": "location", "value": "Oslo"},
    "remember": {"notes": [{"text": "Prefers email"}]},
    "get": {"id": "n1"},
    "update": {"id": "n1", "text": "Prefers phone"},
    "touch": {"ids": ["n1"]},
    "versions": {"id": "n1"},
    "forget": {"ids": ["n1"]},
    "preview-forget": {"about": "order"},
    "redact": {"text": "email"},
    "merge": {"source": "visitor"},
    "remove-messages": {"seqs": [1]},
    "restore": {"entries": []},
    "embed": {"texts": ["aisle"]},
    "locate": {"id": "n1"},
}


def body_for(name, space):
    """An operation with required fields that are not listed here fails to build."""
    operation = OPERATIONS[name]
    body = {
        **_FIELDS.get(name, {}),
        **({"space": space} if "space" in operation.request.model_fields else {}),
    }
    operation.build(body)
    return body
