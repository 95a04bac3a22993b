"""Chromium for the console's tests: the one on PATH, or else one that is installed for them."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlencode

from playwright.sync_api import expect, sync_playwright

from tests.support.tools import installing

NAMES = ("chromium", "chromium-browser", "google-chrome")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

expect.set_options(timeout=20_000)


@installing("chromium")
def _executable():
    """None stands for Playwright's own build."""
    if found := next(filter(None, map(shutil.which, NAMES)), None):
        return found
    if shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        install = [
            "apt-get",
            "install",
            "-y",
            "-qq",
            "--no-install-recommends",
            "chromium",
            "fonts-liberation",
        ]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        return shutil.which("chromium")
    subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    return None


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=_executable(), args=QUIET)
        yield browser
        browser.close()


@contextmanager
def watched_page(browser):
    """A page that may raise no error, break no policy and call no other host."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 720}), []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on(
        "console",
        lambda line: "Failed to load" in line.text or line.type != "error" or faults.append(line.text),
    )
    context.on(
        "request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url)
    )
    page = context.new_page()
    yield page
    assert page.title().endswith("Memcroft") and faults == []
    context.close()


def sign_in(page, url, key, **place):
    page.goto(f"{url}/console#{urlencode(place)}")
    page.get_by_label("API key or token").fill(key)
    page.keyboard.press("Enter")


def move(page, **place):
    page.goto(f"{page.url.partition('#')[0]}#{urlencode(place)}")


def button(where, name):
    return where.get_by_role("button", name=name, exact=True)


def link(where, name):
    return where.get_by_role("link", name=name)


def region(where, name):
    return where.get_by_role("region", name=name, exact=True)


def tab_to(page, text, most=30):
    for _ in range(most):
        page.keyboard.press("Tab")
        if text in page.evaluate(
            "document.activeElement === document.body ? '' : document.activeElement.textContent"
        ):
            return page.keyboard.press("Enter")
    raise AssertionError(f"{most} presses of Tab do not reach {text!r}")


def correct(page, text):
    button(page, "Correct").click()
    page.get_by_label("Text", exact=True).fill(text)
    button(page, "Save").click()
