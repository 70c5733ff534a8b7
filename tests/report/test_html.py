import html
import json
import os
import re
import shutil
import subprocess

import pytest

# The page runs no script, so a second page loads it in a frame and looks at it.
HARNESS = """<!doctype html><meta charset=utf-8><pre id=out></pre><script>
const frame = document.createElement("iframe");
frame.width = %d;
frame.srcdoc = %s;
frame.onload = () => {
  const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
  const rows = () => all("tbody tr").filter(row => row.offsetHeight).length;
  const before = rows();
  page.querySelector("#only-trouble")?.click();
  out.textContent = JSON.stringify({
    rows: [before, rows()],
    foreign: all("script, img, b, link, iframe, [src]").length,
    text: page.body.innerText,
    deadLinks: all("a").filter(a => !page.querySelector(a.getAttribute("href"))).length,
    sides: all(".sides > div").map(side => [side.offsetLeft, side.innerText]),
    marked: all(".marked").map(line => [line.dataset.line, line.innerText]),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
};
document.body.append(frame);
</script>"""
QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture
def browse(tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("chromium is not on PATH")

    def look(page, width):
        harness = tmp_path / "harness.html"
        harness.write_text(HARNESS % (width, json.dumps(page.read_text()).replace("<", "\\u003c")))
        flags = [*QUIET.split(), f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        done = subprocess.run([browser, *flags, harness.as_uri()], capture_output=True, timeout=120)
        return json.loads(html.unescape(re.search('"out">(.+?)</pre>', done.stdout.decode())[1]))

    return look


def test_a_browser_shows_the_grid_the_sides_and_commit_text_as_text(troubled, browse, markup):
    refs = "--onto", "v1", "--onto", "main"
    assert troubled.portkit("forecast", "--from", "vendor", *refs, "--report", "f.html").code == 1
    seen = browse(troubled.path / "f.html", 1200)
    assert seen["rows"] == [3, 2]
    assert seen["foreign"] == 0
    assert seen["deadLinks"] == 0
    assert seen["overflow"] == 0
    assert markup.replace("\x1b", "\\x1b") in seen["text"]
    assert len({left for left, _ in seen["sides"]}) == 3
    assert seen["marked"] == [
        ["9", "line9 = 9"],
        ["10", "line9 = os.sep"],
        ["9", "line9 = '<b>vendor</b>'"],
    ]


def test_a_ports_conflict_fits_a_phone(troubled, browse):
    port = "port", "--from", "vendor", "--onto", "main", "--dry-run"
    assert troubled.portkit(*port, "--report", "p.html").code == 3
    seen = browse(troubled.path / "p.html", 380)
    assert seen["foreign"] == 0
    assert seen["overflow"] == 0
    assert len(seen["sides"]) == 3
    assert len({left for left, _ in seen["sides"]}) == 1


def test_the_page_shows_how_each_commit_differs_from_its_source(troubled):
    port = "port", "--from", "vendor", "--onto", "v1", "--dry-run", "--fix-whitespace"
    assert troubled.portkit(*port, "--report", "p.html").code == 0
    page = (troubled.path / "p.html").read_text()
    assert "<img" not in page
    assert page.count("same as its source") == 2
    assert page.count(">differs from its source<") == 1
    assert """>-+NAME = 'xpu'<span class="trailing">  <""" in html.unescape(page)
    assert ">++NAME = 'xpu'<" in html.unescape(page)


@pytest.mark.parametrize(
    ("upstream", "shown"), [(None, "no such file"), (b"\0\1", "binary"), (b"caf\xe9\r\n", "\\xe9")]
)
def test_sides_that_are_not_plain_text(fork, upstream, shown):
    fork.commit("Replace", {"core.py": upstream})
    fork.portkit("forecast", "--from", "vendor", "--onto", "main", "--report", "f.html")
    assert shown in (fork.path / "f.html").read_text()
