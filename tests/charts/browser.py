"""Headless Chromium, with no network."""

import os
import shutil
from contextlib import contextmanager

import pytest

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1200,900",
)


def _missing(what):
    (pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip)(f"{what} is not installed")


@contextmanager
def chromium(profile):
    program = shutil.which("chromium") or shutil.which("chromium-browser") or _missing("chromium")
    driver = shutil.which("chromedriver") or _missing("chromedriver")
    try:
        from selenium import webdriver
    except ImportError:
        _missing("selenium")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium has no sandbox for root.
    for flag in (*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * is_root):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser
