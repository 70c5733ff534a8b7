import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from portkit.errors import PortkitError
from portkit.markdown import code, escape, fence, one_line
from portkit.model import (
    Change,
    Check,
    Conflict,
    ConflictFile,
    Culprit,
    Finding,
    Merge,
    Record,
    Resolution,
    Result,
)
from portkit.report.markdown import render_markdown
from portkit.report.write import check_reports
from portkit.settings import Settings

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"\\`*_~[]()<>!#&|$:-+=.@ \n\r\x1b1aé", "](", "<b>", "&lt;", "```", "http://a", "\udcff"]
TEXT = st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join)


def result_of(**fields):
    return Result("a" * 40, "main", "kunlun", **fields)


def sections(result):
    _, *parts = re.split(r"(?m)^## (.*)\n", render_markdown(result, Settings()))
    return dict(zip(parts[::2], parts[1::2], strict=True))


def shown(markdown):
    """The text that a reader sees, provided that it is one run of plain text and code."""
    (inline,) = [token for token in PARSER.parse(markdown) if token.type == "inline"]
    assert {child.type for child in inline.children} <= {"text", "code_inline"}
    return "".join(child.content for child in inline.children)


def test_the_four_sections_tell_the_whole_port():
    tidied = Record("1" * 40, "[NPU][Bugfix] fix get_rope", ported="2" * 40, notes=["tidied"])
    settled = Record("3" * 40, "Tune", ported="4" * 40, pull_request=7)
    settled.resolved = [Resolution("a.py", "hand", "-old\n+new\n"), Resolution("b.py", "imports")]
    report = sections(
        result_of(
            branch="v2",
            head="4" * 40,
            commits=[tidied, Record("5" * 40, "Try", "reverted", "reverted later"), settled],
            left_behind=["evil.py"],
            checks=[
                Check("diff", "passed", command="git diff --check"),
                Check("compile", "failed", findings=[Finding("a.py", 3, "bad syntax", "2" * 40)]),
                Check("pytest", "unavailable", "no module torch", required=True),
            ],
        )
    )
    assert list(report) == ["Summary", "Ported commits", "Scope", "Validation"]
    assert "Ports 2 commits from kunlun onto `main`, as `v2`." in report["Summary"]
    assert "could not run:** pytest" in report["Summary"]
    assert "passed: diff." in report["Summary"]
    commits = report["Ported commits"]
    assert "`1111111111` -> `2222222222` [NPU][Bugfix] fix get_rope\n  - tidied" in commits
    assert f"Pull request 7, at head `{'3' * 40}`" in commits
    assert "resolved by hand\n    ```diff\n    -old" in commits
    assert "automatically by `imports`" in commits
    for fact in ("a" * 40, "reverted later", "evil.py"):
        assert fact in report["Scope"]
    assert "(`git diff --check`): **passed**" in report["Validation"]
    assert "`a.py:3`: bad syntax (from `2222222222`)" in report["Validation"]
    assert "**unavailable**, and required: no module torch" in report["Validation"]


def test_a_conflict_says_where_it_stopped_and_what_is_left():
    records = [Record(str(n) * 40, f"Step {n}", change=Change("", None)) for n in range(3)]
    records[2].notes = ["landed as 8888"]
    conflict = Conflict(1, Merge("t", [ConflictFile("a.py")], clean=False), "t")
    conflict.culprits = [Culprit("9" * 40, "Rework")]
    report = sections(result_of(commits=records, conflict=conflict, status="conflict"))
    assert "Not finished" in report["Summary"]
    order = r"Step 0.*Stopped at.*Step 1.*a\.py.*Rework.*Not reached.*Step 2.*landed as 8888"
    assert re.search(order, report["Ported commits"], re.DOTALL)
    assert "No checks were run" in report["Validation"]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(TEXT)
def test_any_text_reads_as_written(text):
    expected = one_line(text.strip())
    if expected:
        assert shown(f"- {escape(text)}: x") == f"{expected}: x"
        assert shown(f"a {escape(text)}") == f"a {expected}"
        assert shown(code(text)) == one_line(text)
    assert PARSER.render(f"| {escape(text)} | b |\n|---|---|\n").count("<th>") == 2
    assert [token.type for token in PARSER.parse(fence(text))] == ["fence"]


def test_a_subject_notifies_nobody_and_links_to_no_issue():
    assert escape("Fix (#12), thanks @team :tada:") == "Fix `(#12),` thanks `@team` `:tada:`"


def own(tmp_path, source):
    (tmp_path / "own.j2").write_bytes(source.encode() if isinstance(source, str) else source)
    return Settings(root=str(tmp_path), template="own.j2")


def test_a_template_of_ones_own_is_escaped_too(tmp_path):
    result = result_of(commits=[Record("1" * 40, "<b>*x*", ported="2" * 40)])
    source = "\ufeff{% for c in ported %}\r\n{{ c.subject }}\r\n{% endfor %}"
    assert render_markdown(result, own(tmp_path, source)) == "&lt;b>\\*x\\*\n"


def test_a_template_can_extend_the_built_in_one(tmp_path):
    source = '{% extends "port.md.j2" %}{% block scope %}{{ super() | safe }}Ticket{% endblock %}'
    report = render_markdown(result_of(), own(tmp_path, source))
    assert re.search("\n## Scope\n.*Ticket\n## Validation", report, re.DOTALL)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{% if conflict %}{{ brnach }}{% endif %}", "unknown name brnach"),
        ("\n{% for c in ported %}{{ c.subjet }}{% endfor %}", "line 2.*subjet"),
        ("{% if %}", "line 1"),
        ("{% include 'other' %}", "no built-in template called other"),
        (b"\xff\xfea\0", "not UTF-8"),
    ],
)
def test_a_bad_template_is_refused_before_any_work(tmp_path, source, cause):
    with pytest.raises(PortkitError, match=cause):
        check_reports([str(tmp_path / "pr.md")], own(tmp_path, source))


@pytest.mark.parametrize("name", ["", "file/pr.md", "x" * 300])
def test_an_unwritable_path_is_refused_before_any_work(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(PortkitError, match="cannot write the report"):
        check_reports([str(tmp_path / name)], Settings())


def test_status_reports_with_todays_template_or_else_the_ports(fork):
    fork.write({"then.toml": 'template = "then.j2"', "then.j2": "Then", "now.j2": "Now"})
    fork.portkit("--config=then.toml", "port", "--from=vendor", "--onto=main", "--branch=v2")

    fork.portkit("status", "--report=then.md")
    fork.write({"portkit.toml": 'template = "now.j2"'})
    fork.portkit("status", "--report=now.md")

    written = [(fork.path / name).read_text().strip() for name in ("then.md", "now.md")]
    assert written == ["Then", "Now"]


def test_gitlabs_references_become_code():
    assert escape("See !5, %3 and &2: 50% done!") == "See `!5,` `%3` and `&2:` 50% done!"
