"""The console's files. They are the same for everyone; what the page shows comes through the API."""

from __future__ import annotations

from pathlib import Path

from memcroft_lambdas.replies import Response, response

PATH = "/console"

_FOLDER = Path(__file__).parent
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)


def page(path: str) -> Response | None:
    """The reply to a GET of `path`, if it is the console's."""
    # The page's links are relative, so that it works under any prefix. They need it at one exact path.
    if moved := {"/": "console", f"{PATH}/": "../console"}.get(path):
        return response(302, Location=moved)
    files = {f"{PATH}/{file.name}": file for file in _FOLDER.iterdir() if file.suffix in _TYPES}
    if (file := files.get(f"{PATH}/index.html" if path == PATH else path)) is None:
        return None
    headers = {"Content-Security-Policy": _POLICY, "Referrer-Policy": "no-referrer"}
    return response(200, file.read_text(encoding="utf-8"), f"{_TYPES[file.suffix]}; charset=utf-8", **headers)
