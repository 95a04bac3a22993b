from pathlib import Path

from tests.support import mcp_sdks
from tests.support.agents import run_python


def test_the_stdio_server_passes_its_tests_on_the_second_sdk():
    path, tests = mcp_sdks.python_path(2), Path(__file__).with_name("test_server.py")
    run_python("-c", "import mcp.server.mcpserver", PYTHONPATH=path)
    plugins = ["-p", "pytest_asyncio.plugin", "-p", "pytest_timeout", "-p", "no:cacheprovider"]
    run_python("-m", "pytest", "-q", *plugins, tests, PYTHONPATH=path, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
