"""A page as headless Chromium has it once it has loaded. CHROMIUM names the browser."""

import os
import tempfile
from html.parser import HTMLParser

from processes import Process

QUIET = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Page(HTMLParser):
    def __init__(self, dom, log):
        super().__init__()
        self.tags, self.urls, self.text = [], [], ""
        self.console = [line for line in log.splitlines() if ":CONSOLE" in line]
        self.feed(dom)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.urls += [url for name, url in attrs if name in ("src", "href") and not url.startswith("data:")]

    def handle_data(self, data):
        self.text += data


def browse(url, scratch):
    # Chromium does not start as root with its sandbox.
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    profile = f"--user-data-dir={tempfile.mkdtemp(dir=scratch)}"
    chromium = os.environ.get("CHROMIUM", "chromium")
    with Process(
        chromium, *QUIET, *as_root, profile, "--enable-logging=stderr", "--dump-dom", url
    ) as browser:
        if browser.child.wait(120) != 0:
            raise browser.failure("did not show the page")
        return Page(browser.output(), browser.errors())
