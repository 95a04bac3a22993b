"""mypy is told to skip some large packages. Whatever the source took from one would go unchecked."""

import ast
from pathlib import Path

from mypy.main import process_options

ROOT = Path(__file__).parents[1]


def imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names if alias.name.islower())


def test_mypy_follows_every_module_that_the_source_imports(monkeypatch):
    monkeypatch.chdir(ROOT)
    sources, options = process_options([])
    imported = {name for source in sources for name in imports(Path(source.path))}
    assert "aws_cdk.aws_iam" in imported
    assert [name for name in imported if options.clone_for_module(name).follow_imports != "normal"] == []
