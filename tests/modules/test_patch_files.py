"""Patch files as people keep them, with `git am`, `git apply` and GNU `patch` as oracles."""

import base64
import quopri
import re
import shutil
import subprocess
import textwrap

import pytest

from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.mail import parse_patch, split_patch
from portkit_runtime._format.source_change import apply_diffs
from tests.modules.helpers import add_module, apply, extract, module, run

OLD = "one\n\ttwo\nsize = 4\nthree\n\n"
NEW = OLD.replace("4", "8")
HUNK = "@@ -1,5 +1,5 @@\n one\n \ttwo\n-size = 4\n+size = 8\n three\n \n"
REMOVAL = "@@ -1,5 +0,0 @@\n" + "".join(f"-{line}" for line in OLD.splitlines(keepends=True))
ADDITION = "@@ -0,0 +1 @@\n+new\n"
STARS = (
    "***************\n*** 1,4 ****\n  one\n  \ttwo\n! size = 4\n  three\n"
    "--- 1,4 ----\n  one\n  \ttwo\n! size = 8\n  three\n"
)
TREE = {"pkg/a.py": OLD, "pkg/b.py": OLD, "pkg/c.py": OLD, "pkg/__init__.py": ""}
ANN = "Ann Lee <ann@example.com>"
HEADERS = f"From: {ANN}\nSubject: [PATCH] Tune\n"


def edit(name="a", hunk=HUNK):
    return f"--- a/pkg/{name}.py\n+++ b/pkg/{name}.py\n{hunk}"


def crlf(text):
    return text.replace("\n", "\r\n")


def patched(text, tree=TREE):
    files = {path: content.encode() for path, content in tree.items()}
    for _, mail in split_patch(text.encode(), "x", read=dict(files).get):
        files.update(apply_diffs(mail.files, files.get))
    return {path: content.decode() for path, content in files.items() if content is not None}


@pytest.fixture
def tree(git):
    git.commit("Start", TREE)
    return git


@pytest.fixture
def tuned(tree):
    """A branch `vendor` with a commit for each of three files."""
    tree.switch("vendor", "main")
    for name in "abc":
        tree.commit(f"Tune {name}, é\n\nIt needs eight.", {f"pkg/{name}.py": NEW}, author=ANN)
    tree.switch("main")
    return tree


def adopt(git, text, options="", code=0):
    git.write({"q/series": f"x.patch {options}\n", "q/x.patch": text})
    return run(git, "new", "--from-series", "q/series", code=code)


AS_PATCH_READS = {
    "ctime epoch": f"--- p.o/pkg/a.py\n+++ p/pkg/a.py\tThu Jan  1 00:00:00 1970\n{REMOVAL}",
    "western epoch": f"--- a/pkg/a.py\n+++ b/pkg/a.py\t1969-12-31 16:00:00 -0800\n{REMOVAL}",
    "dated null": f"--- a/pkg/a.py\n+++ /dev/null  2024-03-05 10:11:12 +0000\n{REMOVAL}",
    "cvs epoch": f"--- a/pkg/a.py\n+++ b/pkg/a.py\t1 Jan 1970 00:00:00 -0000\n{REMOVAL}",
    "edited, then deleted": edit() + f"--- a/pkg/a.py\n+++ /dev/null\n{REMOVAL.replace('4', '8')}",
    "added, then deleted": (
        f"--- /dev/null\n+++ b/pkg/n\n{ADDITION}--- a/pkg/n\n+++ /dev/null\n@@ -1 +0,0 @@\n-new\n"
    ),
    "empty file with no id": (
        "diff --git a/pkg/n b/pkg/n\nnew file mode 100644\n"
        f"diff --git a/pkg/a.py b/pkg/a.py\n{edit()}"
    ),
    "emptied": edit(hunk=REMOVAL),
    "filled": edit("__init__", ADDITION),
    "spaced date": f"--- /dev/null\n+++ b/pkg/n.py    2024-03-05 10:11:12.0 +0000\n{ADDITION}",
    "orig": f"--- proj-1.0/pkg/a.py.orig\n+++ proj-1.0/pkg/a.py\n{HUNK}",
    "new": f"--- a/pkg/a.py\n+++ b/pkg/a.py.new\n{HUNK}",
    "other name": f"--- a/pkg/a.py\n+++ b/pkg/fixed.py\n{HUNK}",
    "doubled slashes": edit().replace("/", "//"),
    "outside": f"--- ../old/pkg/a.py\n+++ b/pkg/a.py\n{HUNK}",
    "stale git line": "diff --git a/old/first.py b/old/first.py\n" + edit(),
    "git line of another file": "diff --git a/pkg/b.py b/pkg/b.py\n" + edit(),
    "no final newline": edit()[:-1],
    "trimmed blank line": edit().rstrip() + "\n",
    "bare tab": edit().replace(" \t", "\t"),
    "converted": crlf(edit()),
    "one file converted": crlf(edit()) + edit("b"),
    "remarks below": edit() + "\nThanks,\n+1 from me\n--- Ann\n",
    "svn property": edit() + "\nProperty changes on: a.py\n## -0,0 +1 ##\n+native\n",
    "context diff": f"*** a/pkg/a.py\n--- b/pkg/a.py\n{STARS}",
    "context diff first": f"*** a/pkg/a.py\n--- b/pkg/a.py\n{STARS}" + edit("b"),
    "context insertion": (
        "*** a/pkg/a.py\n--- b/pkg/a.py\n***************\n*** 1,2 ****\n"
        "--- 1,3 ----\n  one\n+ more\n  \ttwo\n"
    ),
    "diff above a mail": f"{edit()}{HEADERS}\n---\ndiff --git a/pkg/b.py b/pkg/b.py\n{edit('b')}",
}


@pytest.mark.skipif(not shutil.which("patch"), reason="needs GNU patch")
@pytest.mark.parametrize("kind", AS_PATCH_READS)
def test_the_result_is_gnu_patchs(tmp_path, kind):
    folder, text = tmp_path / "tree", AS_PATCH_READS[kind]
    (folder / "pkg").mkdir(parents=True)
    for path, content in TREE.items():
        (folder / path).write_text(content)
    command = ["patch", "-sfp1", "--no-backup-if-mismatch"]
    subprocess.run(command, input=text.encode(), cwd=folder, check=True)
    assert patched(text) == {f"pkg/{p.name}": p.read_text() for p in (folder / "pkg").iterdir()}


@pytest.mark.parametrize(
    "text",
    [crlf(f"{HEADERS}\n---\n") + edit(hunk=crlf(HUNK).replace("\r", "", 1)), crlf(edit())],
)
def test_a_crlf_file_keeps_its_line_ends(text):
    assert patched(text, {"pkg/a.py": crlf(OLD)}) == {"pkg/a.py": crlf(NEW)}


def test_a_trimmed_patch_may_build_on_an_earlier_one():
    first = edit(hunk=HUNK.replace("size = 8", "size = 6"))
    second = edit(hunk=HUNK.replace("size = 4", "size = 6")).rstrip()
    assert patched(f"{HEADERS}\n{first}{HEADERS}\n{second}")["pkg/a.py"] == NEW


def test_a_diff_in_a_commits_message_is_only_quoted():
    text = f"From x\n{HEADERS}\n{edit()}---\ndiff --git a/pkg/b.py b/pkg/b.py\n{edit('b')}"
    (mail,) = parse_patch(text.encode(), "x")
    assert [diff.path for diff in mail.files] == ["pkg/b.py"]
    assert mail.warnings == ("x: its message quotes a diff, which is not applied",)


def test_a_diff_between_the_message_and_the_diffstat_is_applied():
    stat = "\n pkg/b.py | 2 +-\n 1 file changed\n\ndiff --git a/pkg/b.py b/pkg/b.py\n"
    files = patched(f"From x\n{HEADERS}\n---\n{edit()}{stat}{edit('b')}")
    assert files == {**TREE, "pkg/a.py": NEW, "pkg/b.py": NEW}


def test_spaces_after_the_names_are_no_part_of_them():
    text = "diff --git a/pkg/a.py b/pkg/a.py \n--- a/pkg/a.py \n+++ b/pkg/a.py \n" + HUNK
    assert patched(text)["pkg/a.py"] == NEW


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (edit()[:-6], "cut off"),
        (edit().partition(" three")[0], "cut off"),
        (edit().partition("8")[0], "ends early"),
        (textwrap.indent(edit(), "  "), "indented"),
        (f"From x\n{HEADERS}\n" + textwrap.indent(edit(), "  "), "indented"),
        (textwrap.indent(edit(), "X") + edit("b"), "indented"),
        (textwrap.indent(edit(), "\t") + edit("b"), "indented"),
        (edit("b") + textwrap.indent(edit(), "  "), "indented"),
        ("Index: pkg/b.py\n3c3\n< size = 4\n---\n> size = 8\n", "normal format"),
        ("Index: pkg/b.py\n3c\nsize = 8\n.\n" + edit(), "ed script"),
        (edit() + "Index: pkg/b.py\n3c\nsize = 8\n.\n", "ed script"),
        (edit() + "--- a/pkg/b.py\n", "outside any hunk"),
        (edit() + " more\n-gone\n", "longer than its header"),
        (edit() + "+more\n", "outside any hunk"),
        (edit() + "And:\n" + HUNK, "outside any hunk"),
        ("Index: pkg/b.py\n3c3\n< size = 4\n---\n> size = 8\n" + edit(), "normal format"),
        (f"*** a/pkg/a.py\n--- b/pkg/a.py\n{STARS}"[:-8], "differs from its header"),
        (f"--- /dev/null\n+++ pkg/new.py\n{ADDITION}", "only adds files"),
        (
            f"diff --git a/x b/x\nnew file mode 100644\n--- /dev/null\n+++ b/y\n{ADDITION}",
            "names a new file both",
        ),
    ],
)
def test_a_refusal_names_the_cause(text, cause):
    with pytest.raises(PatchError, match=cause):
        patched(text)


@pytest.mark.parametrize(
    ("options", "separator"),
    [
        (["--thread"], None),
        (["--thread", "--cover-letter"], None),
        (["--attach"], None),
        (["--inline"], None),
        (["--from=Bo <bo@example.com>"], None),
        ([], "From ann@example.com Tue Nov 14 22:13:20 2023\n"),
        ([], "From mboxrd@z Thu Jan  1 00:00:00 1970\nReceived: by a host\n"),
        ([], ""),
    ],
)
def test_a_mailbox_gives_its_commits(tuned, options, separator):
    text = tuned("format-patch", "--stdout", *options, "main..vendor") + "\n"
    if separator is not None:
        text = re.sub(r"(?m)^From \w{40} .*\n", separator, text)
    add_module(tuned, "m", files={"all.patch": text})
    apply(tuned)
    form = "--format=%T %an %ae %ad %s %<(15,trunc)%b"
    ours, theirs = (tuned("log", form, f"main..{tip}") for tip in ("out", "vendor"))
    assert re.findall(r"(?m)^\w{40} .*needs", ours) == re.findall(r"(?m)^\w{40} .*needs", theirs)
    assert len(tuned.subjects("main..out")) == 3


@pytest.mark.parametrize("attached", [False, True])
@pytest.mark.parametrize(
    ("encoding", "encode"),
    [("base64", base64.encodebytes), ("quoted-printable", quopri.encodestring)],
)
def test_an_encoded_mail_gives_what_git_am_does(tree, attached, encoding, encode):
    body = f"Content-Transfer-Encoding: {encoding}\n\n" + encode(edit().encode()).decode()
    if attached:
        body = f'Content-Type: multipart/mixed; boundary="B"\n\n--B\n\nWhy.\n--B\n{body}\n--B--\n'
    add_module(tree, "m", files={"x.patch": HEADERS + body})
    apply(tree)
    tree("am", tree.path / "patches/m/x.patch")
    form = "--format=%T %an %s"
    assert tree("log", "-1", form, "out") == tree("log", "-1", form, "main")


def test_a_mail_cut_between_its_parts_is_refused():
    text = f'{HEADERS}Content-Type: multipart/mixed; boundary="B"\n\n--B\n\n{edit()}'
    with pytest.raises(PatchError, match="cut off"):
        patched(text)


@pytest.mark.parametrize(
    ("header", "author"),
    [
        (f"Description: Tune\n It needs\n .\n eight.\nAuthor: {ANN}\n\n", ANN),
        (f"From: {ANN}\nDescription: Tune\n It needs\n .\n eight.\n", ANN),
        (f"Author: {ANN}\nSubject: Tune\n\nIt needs\n\neight.\n", ANN),
        (
            f"# HG changeset patch\n# User {ANN}\n# Date 1700000000 -3600\n# Node ID 11\n"
            "Tune\n\nIt needs\n\neight.\n\ndiff -r 22 -r 11 pkg/a.py\n",
            f"{ANN} 1700000000 +0100",
        ),
        (
            f"commit {'1' * 40}\nAuthor: {ANN}\nDate:   Tue Nov 14 23:13:20 2023 +0100\n\n"
            "    Tune\n    \n    It needs\n    \n    eight.\n\n",
            f"{ANN} 1700000000 +0100",
        ),
    ],
)
def test_a_header_gives_the_author_and_message(header, author):
    mails = parse_patch(((header + edit()) * 2).encode(), "x")
    assert [mail[:2] for mail in mails] == [("Tune\n\nIt needs\n\neight.\n", author)] * 2


@pytest.mark.parametrize(
    ("field", "status"),
    [
        ("Upstream-Status: Backport [from 1.2]", "Backport [from 1.2]"),
        ("Upstream-Status: pending", "Pending"),
        ("Forwarded: not-needed", "Inappropriate [not-needed]"),
        ("Forwarded: https://example.com/2", "Submitted [https://example.com/2]"),
        ("Applied-Upstream: 1.2", "Accepted [1.2]"),
    ],
)
def test_header_fields_fill_the_ledger_and_survive_export(tree, field, status):
    adopt(tree, f"Description: Tune\n Why.\nBug: https://example.com/1\n{field}\n\n{edit()}")
    run(tree, "export", "--all", "--onto", "main", "--out", "mails")
    run(tree, "new", "--from-series", "mails/series", "--patches", "again")
    for each in (module(tree, "x"), module(tree, "tune", "again")):
        assert (each.summary, each.reason, each.status) == ("Tune", "Why.", status)
        assert each.links[0] == "https://example.com/1"


def test_export_gives_the_manifests_status(tree):
    text = f"Tune\n\nUpstream-Status: Pending\n\n{edit()}"
    add_module(tree, "m", 'status = "Denied"', {"x.patch": text})
    run(tree, "export", "--all", "--onto", "main", "--out", "mails")
    mail = (tree.path / "mails/0001-tune.patch").read_text()
    assert re.findall("Upstream-Status: (.*)", mail) == ["Denied"]


def test_a_stale_diffstat_is_a_warning(tuned):
    stat = tuned("diff", "--stat", "main", "vendor")
    diff = tuned("diff", "main", "vendor", "--", "pkg/b.py", "pkg/c.py")
    assert "diffstat" in adopt(tuned, f"{HEADERS}\n---\n {stat.strip()}\n\n{diff}\n \n").err
    apply(tuned)
    assert tuned("diff", "--name-only", "main", "out").split() == ["pkg/b.py", "pkg/c.py"]


@pytest.mark.parametrize("prefix", ["", "./", "proj-1.0/", "home/ann/proj/", "a/python/"])
def test_the_tree_shows_the_strip_level(tree, prefix):
    text = f"--- {prefix}pkg/a.py.orig\n+++ {prefix}pkg/a.py\n{HUNK}"
    text += f"--- /dev/null\n+++ {prefix}pkg/new.py\n{ADDITION}"
    add_module(tree, "m", files={"x.patch": text})
    apply(tree)
    assert tree("diff", "--name-only", "main", "out").split() == ["pkg/a.py", "pkg/new.py"]


def test_a_missing_file_is_not_mistaken_for_one_of_its_name():
    text = f"--- a/gone/pkg/a.py\n+++ /dev/null\n{REMOVAL}"
    assert patched(text) == TREE


def test_a_file_that_an_earlier_module_adds_counts_as_there(tree):
    add_module(tree, "first", files={"files/third/pkg/a.py": OLD})
    add_module(tree, "second", files={"x.patch": edit().replace("/pkg", "/third/pkg")})
    apply(tree)
    assert tree("diff", "--name-only", "out~", "out").split() == ["third/pkg/a.py"]


def test_a_manifest_states_the_strip_level(tree):
    add_module(tree, "m", "strip = 0", {"x.patch": f"--- /dev/null\n+++ pkg/new.py\n{ADDITION}"})
    apply(tree)
    assert tree.read("out", "pkg/new.py") == b"new\n"


def test_a_series_level_holds_for_gits_diffs(tree):
    adopt(
        tree,
        "diff --git a/python/pkg/n.py b/python/pkg/n.py\nnew file mode 100644\n"
        f"--- /dev/null\n+++ b/python/pkg/n.py\n{ADDITION}"
        "diff --git a/python/pkg/a.py b/python/pkg/z.py\n"
        "rename from python/pkg/a.py\nrename to python/pkg/z.py\n",
        "-p2",
    )
    apply(tree)
    names = tree("diff", "--name-only", "--no-renames", "main", "out").split()
    assert names == ["pkg/a.py", "pkg/n.py", "pkg/z.py"]


def test_a_deletion_needs_only_the_files_id(tree):
    (tree.path / "pkg/c.py").unlink()
    add_module(tree, "m", files={"x.patch": tree("diff", "-D") + "\n"})
    apply(tree)
    assert tree("diff", "--name-status", "main", "out").split() == ["D", "pkg/c.py"]


def test_a_misfit_says_when_line_ends_are_why(git):
    git.commit("Start", {"pkg/a.py": crlf(OLD)})
    add_module(git, "m", files={"x.patch": edit()})
    assert "CRLF" in apply(git, code=3).text


@pytest.mark.parametrize("path", ["z.patch", "m/more/y.diff", "m/fix.txt", "m/fix.patch.gz"])
def test_check_warns_of_a_patch_that_nothing_applies(tree, path):
    add_module(tree, "m", files={"x.patch": edit(), "files/kept.patch": edit()})
    tree.write({f"patches/{path}": edit("b")})
    (warning,) = run(tree, "list", "--check", "--json").json["warnings"]
    assert path in warning


def test_extract_and_check_warn_of_files_that_git_ignores(tuned):
    tuned.write({".gitignore": "*.patch\n"})
    assert "git ignores patches/tune-a-e/0001" in extract(tuned).err
    assert "git ignores" in run(tuned, "list", "--check").err
    tuned("add", "--force", "patches")
    assert not run(tuned, "list", "--check").err


def test_only_a_signature_tells_a_removed_last_file_from_a_cut(tuned):
    text = tuned("format-patch", "--stdout", "--no-signature", "-1", "vendor")
    stat = " pkg/c.py | 2 +-\n pkg/d.py | 2 +-\n 2 files changed, 2 insertions(+), 2 deletions(-)\n"
    text = re.sub(r" pkg/c.py \|.*\n.*\n", stat, text)
    assert "diffstat" in adopt(tuned, text + "\n-- \n2.39.5\n").err
    with pytest.raises(PatchError, match="cut off"):
        patched(text + "\n")


@pytest.mark.parametrize("convert", [str, crlf])
def test_an_added_last_line_may_lack_its_newline(convert):
    text = convert(edit(hunk="@@ -4,2 +4,3 @@\n three\n \n+more = 1"))
    assert patched(text)["pkg/a.py"] == OLD + "more = 1\n"
    assert "'+more = 1' is not cut off" in parse_patch(text.encode(), "x")[0].warnings[0]


@pytest.mark.parametrize("path", ["pkg/a.py", "pkg/new.py"])
def test_gits_id_tells_a_lost_newline_from_a_cut(tree, path):
    content = TREE.get(path, "") + "more = 128\n"
    tree.commit("More", {path: content})
    text = tree("diff", "HEAD~", "HEAD")
    assert patched(text)[path] == content
    with pytest.raises(PatchError, match="cut off"):
        patched(text[:-1])


@pytest.mark.parametrize("stuffing", ["\n ", "\n  "])
def test_a_flowed_mail_is_read_with_or_without_its_stuffing(stuffing):
    body = edit().replace("\n ", stuffing)
    text = f"{HEADERS}Content-Type: text/plain; format=flowed\n\n{body}"
    assert patched(text)["pkg/a.py"] == NEW


def test_encoded_mails_need_no_date_in_their_separators():
    head = f"From nobody\n{HEADERS}Content-Transfer-Encoding: base64\n\n"
    text = "\n".join(head + base64.encodebytes(edit(name).encode()).decode() for name in "ab")
    assert patched(text) == {**TREE, "pkg/a.py": NEW, "pkg/b.py": NEW}
