import contextlib
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portkit.git.commits import write_commit
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree
from portkit.model import Entry
from portkit.modules.make_hunks import make_hunks
from portkit.modules.manifest_writer import set_keys
from portkit.modules.patch_file import render_mail
from portkit_runtime._format.diff import FileDiff
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.lines import split_lines
from portkit_runtime._format.mail import Mail, parse_patch, split_patch
from portkit_runtime._format.manifest import load_module
from portkit_runtime._format.placement import apply_hunks
from portkit_runtime._format.series import load_folder
from portkit_runtime._format.source_change import apply_diffs
from tests.modules.helpers import RULE, add_module, apply, extract, run
from tests.support import Git

TRAPS = [
    *(
        "",
        " ",
        "---",
        "-- ",
        "portkit",
        ">---",
        "diff --git a/a b/a",
        "--- a/a",
        "+++ b/a",
        "\\ No",
    ),
    *(
        "@@ -1 +1 @@",
        "From: A <a@example.com>",
        "[PATCH] x",
        "=?UTF-8?q?x?=",
        "é漢",
        "\udcff",
        "\r",
    ),
    "From " + "1" * 40 + " Mon Sep 17 00:00:00 2001",
]
letters = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=6)
text = st.lists(
    st.tuples(st.sampled_from(TRAPS) | letters, st.sampled_from(["\n", "\n", "\r\n", ""])),
    max_size=9,
).map(lambda pairs: "".join(line + end for line, end in pairs))
content = text.map(lambda value: value.encode(errors="surrogateescape")) | st.binary(max_size=60)
names = st.text(st.sampled_from('aé漢 ,."\\()=?@'), min_size=1, max_size=6).map(lambda s: f"V{s}r")
authors = st.builds(
    "{} <v@example.com> {} {}".format,
    names,
    st.integers(0, 2**32),
    st.sampled_from(["+0000", "-0000", "+0530", "-1200", "+9999"]),
)
paths = st.sampled_from(["a", "b b", "d/é", 'q"\\\t\n', "x b/y", "-n", "end ", "\udcff"])
trees = st.dictionaries(
    paths, st.tuples(st.sampled_from(["100644", "100644", "100755", "120000"]), content), max_size=4
)
FORMAT_1 = b"""\
From 1111111111111111111111111111111111111111 Mon Sep 17 00:00:00 2001
From: Vendor <vendor@example.com>
Date: Wed, 15 Nov 2023 06:13:20 +0800
Subject: [NPU] Tune
Content-Type: text/plain; charset=UTF-8
X-Portkit-Format: 1
X-Portkit-CR: 5-6

>---
---
diff --git a/a b/a
index 1111111..2222222 100644
--- a/a
+++ b/a
@@ -1 +1 @@
-x\r
+y\r
diff --git a/b b/b
new file mode 100644
index 0000000..f76dd23
GIT binary patch
literal 1
IcmZPo000310RR91

-- \nportkit
"""


@settings(max_examples=12)
@given(trees, st.lists(st.tuples(trees, text, authors), min_size=1, max_size=4))
def test_extract_then_apply_keeps_tree_author_and_message(tmp_path_factory, start, commits):
    folder = tmp_path_factory.mktemp("round")
    git = Git.init(folder / "repo")
    with Repo(str(git.path)) as repo:

        def tree(files, number):
            files = {**files, "n": ("100644", b"%d" % number)}
            entries = {p: Entry(m, repo.objects.write("blob", d)) for p, (m, d) in files.items()}
            return edit_tree(repo, None, entries)

        tips = [write_commit(repo, tree(start, 0))]
        for number, (files, message, author) in enumerate(commits, 1):
            tips.append(write_commit(repo, tree(files, number), tips[-1:], message, author=author))
        repo.objects.flush()
        sources = [repo.objects.commit(oid) for oid in tips[1:]]
    git("branch", "vendor", tips[-1])
    git("update-ref", "refs/heads/main", tips[0])
    extract(git)
    bare = git.clone(folder / "clone", "--bare", "--single-branch", "--branch", "main")
    result = apply(bare, "--all", "--json", "--patches", git.path / "patches").json
    with Repo(str(bare.path)) as repo:
        ported = [repo.objects.commit(commit["ported"]) for commit in result["commits"]]
    assert [(c.tree, c.author) for c in ported] == [(c.tree, c.author) for c in sources]
    for new, old in zip(ported, sources, strict=True):
        assert new.message.partition("Portkit-Module: ")[0].rstrip("\n") == old.message.rstrip("\n")


@settings(max_examples=200)
@given(text, authors, paths, content, content)
def test_a_mail_reads_back_exactly(message, author, path, old, new):
    hunks = make_hunks(split_lines(old), split_lines(new + b"!"))
    diff = FileDiff(path, path, "100644", "100644", "1" * 40, "2" * 40, hunks)
    mail = Mail(message, author, "3" * 40, [diff])
    assert parse_patch(render_mail(mail), "x") == [mail]
    assert apply_hunks(old, hunks, trust_numbers=True) == new + b"!"


def test_format_1_is_still_read():
    (mail,) = parse_patch(FORMAT_1, "x")
    assert mail.message == "[NPU] Tune\n\n---\n"
    assert mail.author == "Vendor <vendor@example.com> 1700000000 +0800"
    assert mail.files[0].hunks[0].new == [b"y\r\n"]
    assert mail.files[1].binary.data == b"\0"


def test_a_patch_cut_anywhere_is_refused(fork):
    fork.commit("Two", {"core.py": "a\n", "util.py": "b\n"})
    github = fork("format-patch", "-1", "--stdout", "--no-signature").rstrip("\n").encode() + b"\n"
    for whole, last in ((FORMAT_1, len(FORMAT_1) - 1), (github, len(github) - 1)):
        assert len(parse_patch(whole, "x")[0].files) == 2
        for size in range(last):
            with pytest.raises(PatchError, match=r"^x: "):
                parse_patch(whole[:size], "x")


@pytest.mark.parametrize("above", [b"\n\n", b"# From the vendor's list.\n\n", b"\xef\xbb\xbf"])
def test_what_is_typed_above_a_mail_does_not_hide_its_headers(above):
    assert parse_patch(above + FORMAT_1, "x") == parse_patch(FORMAT_1, "x")


def test_each_mail_of_a_mailbox_stands_alone():
    parts = split_patch(FORMAT_1.replace(b"\n", b"\r\n") * 3, "x")
    assert [parse_patch(data, "x") for data, _ in parts] == [parse_patch(FORMAT_1, "x")] * 3


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_series_and_a_manifest_take_any_line_end(git, end):
    add_module(git, "a")
    add_module(git, "b")
    files = {"series": "# é\n\nb/  # first\n a\n", "a/patch.toml": '# é\nformat = 1\nsummary = "é"'}
    git.write({f"patches/{p}": "\ufeff" + text.replace("\n", end) for p, text in files.items()})
    assert [m.summary for m in load_folder(str(git.path / "patches"))] == ["About b", "é"]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"series": "m\n" + "#" * 2**20}, "limit of 1 MiB"),
        ({"series": "<<<<<<< HEAD\nm\n"}, "conflict markers"),
        ({"series": "0001-fix.patch -p1\n"}, "--from-series"),
        ({"series": "m\n".encode("utf-16")}, "Save it as UTF-8"),
        ({"m/patch.toml": b"format = 1\nsummary = '\xe9'"}, "line 2 is not UTF-8"),
        ({"m/x.diff": f"--- /dev/null\n+++ {'a/' * 300}b\n@@ -0,0 +1 @@\n+x\n"}, "folders deep"),
        ({"m/x.diff": "--- a/a\n+++ b/a\n@@ -1 +1,2 @@\n-x\n+y"}, "ends early"),
        ({"other/files/a.py": ""}, "other/patch.toml"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(git, files, words):
    add_module(git, "m")
    git.write({f"patches/{path}": data for path, data in files.items()})
    assert words in run(git, "list", "--check", code=2).err


def test_a_damaged_quilt_series_is_adopted_or_refused(git):
    git.write({"q/a.patch": "--- x/a\n+++ y/a\n@@ -1 +1 @@\n-x\n+y\n"})
    codes = set()
    for number, data in enumerate(
        mutations(b"# the order of the patches\na.patch -p1  # why\n", 60)
    ):
        git.write({"q/series": data})
        codes.add(git.portkit("new", "--from-series", "q/series", "--patches", number).code)
    assert codes == {0, 2}


def mutations(data, count):
    chance = random.Random(1)
    for _ in range(count):
        mutant = bytearray(data)
        for _ in range(chance.randint(1, 4)):
            at, other = chance.randrange(len(mutant)), chance.randrange(len(data))
            new = chance.choice(
                [b"", chance.randbytes(1), data[other : other + 30], b"\n", b"9" * 12]
            )
            mutant[at : at + chance.choice([0, 1, 1, 9])] = new
        yield bytes(mutant)


def test_a_damaged_patch_raises_only_patch_errors():
    read = 0
    foreign = FORMAT_1.replace(b"X-Portkit-Format", b"Other")
    plain = b"--- a/a\t1970-01-01 0\n+++ b/a\n@@ -1,2 +1,2 @@\n-x\n+y\n z\n\\ No newline\n"
    for data in (mutant for seed in (FORMAT_1, foreign, plain) for mutant in mutations(seed, 1500)):
        with contextlib.suppress(PatchError):
            for mail in parse_patch(data, "x"):
                read += 1
                apply_diffs(mail.files, {"a": b"x\r\n"}.get)
    assert 100 < read < 4000


def test_a_damaged_manifest_or_series_raises_only_patch_errors(tmp_path):
    manifest = f'format = 1\nsummary = "s"\ntags = ["a"]\nbase = "1234567"\n{RULE}count = "1+"\n'
    (tmp_path / "m").mkdir()
    read = 0
    for name, seed in (
        ("m/patch.toml", manifest.encode()),
        ("series", b"# the order\nm\n" + b"\n" * 40),
    ):
        for data in mutations(seed, 400):
            (tmp_path / name).write_bytes(data)
            with contextlib.suppress(PatchError):
                read += len(load_folder(str(tmp_path)))
        (tmp_path / name).write_bytes(seed)
    assert 10 < read < 800


@pytest.mark.parametrize(
    "ending",
    [
        "",
        "# last words",
        f"\n# about the rule\n{RULE}",
        'reason = """\n# not a comment"""\n',
        "rules = [{paths = 'a.py', pattern = 'a', rewrite = 'b'}]\nstatus = 'Denied'\n",
    ],
)
def test_editing_a_manifest_keeps_the_rest(tmp_path, ending):
    start = 'format = 1\nsummary = "s"  # one\ntags = [\n  "a",  # two\n  "b",\n]\n'
    (tmp_path / "patch.toml").write_text(start + ending)
    before = load_module(str(tmp_path))
    set_keys(tmp_path, {"tags": ["a", "c"], "base": "1234567"})
    assert load_module(str(tmp_path)) == before._replace(tags=("a", "c"), base="1234567")
    after = (tmp_path / "patch.toml").read_text()
    assert all(words in after for words in ("# one", '"a",  # two', ending.strip()))
