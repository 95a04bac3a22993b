from scripts import typescript_types


def test_the_generated_types_are_current():
    is_current = typescript_types.TARGET.read_text(encoding="utf-8") == typescript_types.source()
    assert is_current, "adapters/typescript/src/api.ts is out of date. Run: make openapi"
