"""`conflicts`, `take` and `[[keep]]`, and what a stop says to help a decision."""

import pytest

from tests.support import Git, numbered

PORT = ("port", "--from", "vendor", "--onto", "main", "--branch", "v2", "--no-check")
UPSTREAM = {"line3": "line3 = 'up'", "line9": "line9 = 'clean'", "line17": "line17 = 'up'"}
VENDOR = {"line3": "line3 = 'ven'", "line12": "line12 = 'clean'", "line17": "line17 = 'ven'"}
DEVICE = """def pick_device(index):
    name = os.environ.get('DEV', 'cuda')
    if index < 0:
        raise ValueError('negative index')
    return '%s:%d' % (name, index)
"""


@pytest.fixture(params=["--no-at-once", "--at-once"])
def mode(request):
    return request.param


@pytest.fixture
def repo(tmp_path):
    return Git.init(tmp_path / "repo")


def diverge(repo, base, upstream, vendor):
    repo.commit("Start", base)
    repo.switch("vendor", "main")
    repo.commit("Vendor edits", vendor)
    repo.switch("main")
    repo.commit("Upstream edits", upstream)


def two_hunks(repo):
    diverge(repo, *({"a.py": numbered(**side)} for side in ({}, UPSTREAM, VENDOR)))


def stop(repo, *flags):
    done = repo.portkit(*PORT, "--json", *flags)
    assert done.code == 3, done.text
    return Git(done.json["conflict"]["worktree"])


def hunks(repo, *names):
    done = repo.portkit("conflicts", "--json", *names)
    assert done.code == 0, done.text
    return done.json["hunks"]


def test_a_hunk_has_three_texts_its_commit_and_its_change(repo, mode):
    two_hunks(repo)
    repo.commit("Touch another line", {"a.py": numbered(**UPSTREAM, line7="line7 = 0")})
    stop(repo, mode)

    first = hunks(repo)[0]

    assert first == {
        "id": first["id"],
        "path": "a.py",
        "line": 3,
        "kind": "lines",
        "base": "line3 = 3\n",
        "upstream": "line3 = 'up'\n",
        "vendor": "line3 = 'ven'\n",
        "modules": [{"name": repo.rev("vendor")[:10], "reason": "Vendor edits"}],
        "commits": [{"commit": repo.rev("main~"), "subject": "Upstream edits"}],
        "suggestion": None,
        "moved_to": None,
    }


def test_the_screen_and_the_report_show_both_diffs_and_the_modules_reason(repo, mode):
    two_hunks(repo)
    repo.portkit("extract", "--from", "vendor", "--onto", "main", "--name", "tune")
    manifest = repo.path / "patches/tune/patch.toml"
    manifest.write_text(manifest.read_text() + 'reason = "Our <card> is slower"\n')
    repo.portkit("apply", "--all", "--onto", "main", "--branch", "v2", "--report", "r.html", mode)

    screen, page = repo.portkit("conflicts").out, (repo.path / "r.html").read_text()

    assert "Upstream edits\n    -line3 = 3\n    +line3 = 'up'\n" in screen
    assert "tune  Our <card> is slower\n    -line3 = 3\n    +line3 = 'ven'\n" in screen
    assert "Our &lt;card&gt; is slower" in page
    assert hunks(repo)[0]["id"] in page


def test_taking_hunks_keeps_clean_edits_and_a_persons_own(repo, mode):
    two_hunks(repo)
    worktree = stop(repo, mode)
    first, second = (hunk["id"] for hunk in hunks(repo))
    file = worktree.path / "a.py"
    file.write_text(file.read_text().replace("line1 = 1\n", "line1 = 'mine'\nmore = 1\n"))

    assert repo.portkit("take", "both", first, "--json").json["open"] == [second]
    assert worktree.portkit("take", "vendor", second[:4]).code == 0

    assert worktree("ls-files", "--unmerged") == ""
    assert repo.portkit("continue", "--json").json["warnings"] == []
    edits = {"line1": "line1 = 'mine'\nmore = 1", "line3": "line3 = 'up'\nline3 = 'ven'"}
    assert repo.read("v2", "a.py").decode() == numbered(**UPSTREAM | VENDOR | edits)


def test_twin_hunks_and_an_edited_hunk_keep_their_ids(repo):
    sides = (f"x = {n}" for n in range(3))
    diverge(repo, *({"a.py": numbered(line3=s, line10=s, line17=s)} for s in sides))
    file = stop(repo).path / "a.py"
    ids = [hunk["id"] for hunk in hunks(repo)]

    repo.portkit("take", "upstream", ids[0])
    file.write_text(file.read_text().replace("x = 2", "x = 22", 1))

    assert len(set(ids)) == 3
    assert [(h["id"], h["vendor"]) for h in hunks(repo)] == [
        (ids[1], "x = 22\n"),
        (ids[2], "x = 2\n"),
    ]


FILES = {
    "crlf.txt": [b"a\r\nb\r\n", b"a\r\nup\r\n", b"a\r\nven\r\n"],
    "no end.txt": [b"a\nb", b"a\nup", b"a\nven"],
    "latin.txt": [b"\xe9\nb\n", b"\xe9\nup\xe8\n", b"\xe9\nven\n"],
    "head.rst": [b"a\n", b"Upwards\n=======\n", b"Vendors\n-------\n"],
    "logo.bin": [b"\0base", b"\0up", b"\0ven"],
    "gone/up.txt": [b"one\n", None, b"uno\n"],
    "gone/ven.txt": [b"two\n", b"dos\n", None],
    "added.txt": [None, b"up\n", b"ven\n"],
}


def every_kind(repo):
    base = {path: sides[0] for path, sides in FILES.items() if sides[0]}
    diverge(repo, base, *({path: sides[n] for path, sides in FILES.items()} for n in (1, 2)))


@pytest.mark.parametrize(
    ("side", "branch", "mode"),
    [("upstream", "main", "--at-once"), ("vendor", "vendor", "--no-at-once")],
)
def test_taking_a_side_of_every_kind_of_file_gives_its_bytes(repo, mode, side, branch):
    every_kind(repo)
    stop(repo, mode)

    assert repo.portkit("take", side, ".").code == 0

    assert repo.portkit("continue").code == 0
    assert repo.tree("v2") == repo.tree(branch)


def test_line_endings_that_git_converts_stay_converted(repo):
    two_hunks(repo)
    repo("config", "core.autocrlf", "true")
    worktree = stop(repo)

    repo.portkit("take", "vendor", "a.py")

    assert b"line3 = 'ven'\r\n" in (worktree.path / "a.py").read_bytes()
    repo.portkit("continue")
    assert repo.read("v2", "a.py").decode() == numbered(**UPSTREAM | VENDOR)


def test_a_refused_take_changes_nothing_and_a_whole_file_can_change_sides(repo):
    every_kind(repo)
    worktree = stop(repo)
    worktree.write({"gone/up.txt": "my own\n"})
    before = hunks(repo)

    assert "no open hunk" in repo.portkit("take", "vendor", "crlf.txt", "nope").err
    assert "cannot have both" in repo.portkit("take", "both", "crlf.txt", "logo.bin").err
    assert "no resolver" in repo.portkit("take", "suggestion", "logo.bin").err
    assert "already settled" in repo.portkit("take", "upstream", "gone/up.txt").err
    assert hunks(repo) == before

    repo.portkit("take", "upstream", "logo.bin")
    repo.portkit("take", "vendor", "logo.bin")
    assert (worktree.path / "logo.bin").read_bytes() == b"\0ven"


def test_a_settled_file_can_be_started_again_as_the_hint_says(repo):
    two_hunks(repo)
    worktree = stop(repo)
    before = hunks(repo)
    repo.portkit("take", "vendor", "a.py")

    worktree("checkout", "--merge", "a.py")

    assert hunks(repo) == before


def test_without_a_stop_there_is_nothing_to_show_or_take(fork):
    assert hunks(fork) == []
    assert fork.portkit("take", "vendor", ".").code == 2


def test_one_hunk_has_a_suggestion_though_another_has_none(repo, mode):
    names = ("os", "os, re", "os, sys")
    diverge(
        repo,
        *(
            {"a.py": f"from m import {name}\n" + numbered(line17=f"line17 = {n}")}
            for n, name in enumerate(names)
        ),
    )
    worktree = stop(repo, mode)
    merged = "from m import os, re, sys\n"

    assert [hunk["suggestion"] for hunk in hunks(repo)] == [{"by": "imports", "text": merged}, None]
    assert len(repo.portkit("take", "suggestion", ".", "--json").json["open"]) == 1
    assert (worktree.path / "a.py").read_text().startswith(merged + "line1 = 1\n")


@pytest.mark.parametrize(("left", "mode"), [(numbered(), "--no-at-once"), (None, "--at-once")])
def test_the_stop_says_where_upstream_moved_the_edited_function(repo, mode, left):
    diverge(
        repo,
        {"core.py": numbered() + DEVICE},
        {"core.py": left, "device.py": "import os\n" + DEVICE},
        {"core.py": numbered() + DEVICE.replace("cuda", "xpu")},
    )

    assert "device.py:2" in repo.portkit(*PORT, mode, "--report", "r.html").out
    assert hunks(repo)[0]["moved_to"] == {"path": "device.py", "line": 2}
    assert "device.py:2" in repo.portkit("conflicts").out
    assert "went to <code>device.py:2" in (repo.path / "r.html").read_text()


def test_deleting_a_file_is_not_suggested_when_its_code_has_moved(repo, mode):
    xpu = DEVICE.replace("cuda", "xpu")
    diverge(
        repo,
        {"old.py": DEVICE, "gone.py": "x = 1\n"},
        {"old.py": None, "gone.py": None, "new.py": numbered() + DEVICE},
        {"old.py": xpu, "gone.py": "x = 2\n", "own.py": "y = 1\n"},
    )
    worktree = stop(repo, mode)

    gone, moved = hunks(repo)

    assert gone["suggestion"]["by"] == "deleted-upstream"
    assert (moved["moved_to"]["path"], moved["suggestion"]) == ("new.py", None)
    assert repo.portkit("take", "suggestion", ".").code == 0
    assert [hunk["path"] for hunk in hunks(repo)] == ["old.py"]
    assert (worktree.path / "old.py").read_text() == xpu


def test_a_lookalike_that_another_commit_wrote_is_not_where_the_code_went(repo):
    xpu = DEVICE.replace("cuda", "xpu")
    diverge(repo, *({"a.py": numbered() + text} for text in (DEVICE, "", xpu)))
    repo.commit("Add another backend", {"other.py": DEVICE})
    stop(repo)

    (hunk,) = hunks(repo)

    assert hunk["moved_to"] is None
    assert [commit["commit"] for commit in hunk["commits"]] == [repo("rev-parse", "main~")]


def test_two_versions_of_one_backport_are_compared_with_each_other(repo):
    versions = "", numbered(40), numbered(40, line30="line30 = 'xpu'")
    diverge(repo, *({"a.py": "first = 1\n" + text} for text in versions))
    stop(repo, "--at-once")

    difference = repo.portkit("conflicts").out.partition("difference")[2]

    assert "-line30 = 30\n    +line30 = 'xpu'\n" in difference


def test_code_that_moved_within_its_file_is_found_in_the_worktree(repo):
    xpu = DEVICE.replace("cuda", "xpu")
    versions = DEVICE + numbered(), numbered() + DEVICE, xpu + numbered()
    diverge(repo, *({"a.py": text} for text in versions))
    lines = (stop(repo).path / "a.py").read_text().splitlines(keepends=True)

    moved = hunks(repo)[0]["moved_to"]

    assert "".join(lines[moved["line"] - 1 :]) == DEVICE


def test_keep_settles_its_paths_and_is_marked(repo, mode):
    every_kind(repo)
    keep = '[[keep]]\npaths = ["gone"]\nside = "upstream"\n[[keep]]\npaths = ["*"]\nside = "vendor"'
    repo.write({"portkit.toml": keep})

    resolved = repo.portkit(*PORT, mode, "--json").json["commits"][0]["resolved"]

    assert {(item["path"], item["by"]) for item in resolved} >= {("logo.bin", "keep")}
    assert repo("diff", "--name-only", "vendor", "v2").split() == ["gone/up.txt", "gone/ven.txt"]
    assert "Portkit-Resolved: logo.bin (keep)" in repo("log", "-1", "v2")


def test_keep_leaves_other_paths_open_and_clean_edits_in(repo, mode):
    diverge(repo, *({"a.py": numbered(**s), "b.py": numbered(**s)} for s in ({}, UPSTREAM, VENDOR)))
    repo.write({"portkit.toml": '[[keep]]\npaths = ["a.py"]\nside = "vendor"'})

    worktree = stop(repo, mode)

    assert {hunk["path"] for hunk in hunks(repo)} == {"b.py"}
    assert (worktree.path / "a.py").read_text() == numbered(**UPSTREAM | VENDOR)


def test_keep_settles_a_patch_without_its_base(repo):
    repo.commit("Start", {"a.txt": "one\nupstream\nthree\n"})
    patch = "--- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,3 @@\n one\n-two\n+vendor\n three\n"
    repo.write(
        {
            "patches/m/patch.toml": 'format = 1\nsummary = "Edit"\n',
            "patches/m/1.patch": patch,
            "portkit.toml": '[[keep]]\npaths = ["a.txt"]\nside = "vendor"',
        }
    )

    assert repo.portkit("apply", "m", "--onto", "main", "--branch", "v2", "--no-check").code == 0
    assert repo.read("v2", "a.txt") == b"one\nvendor\nthree\n"


def test_at_one_stop_each_hunk_names_the_change_that_wrote_its_lines(repo):
    diverge(repo, *({"a.py": numbered(**s)} for s in ({}, UPSTREAM, {"line3": "line3 = 'ven'"})))
    repo.switch("vendor")
    repo.commit("Later edits", {"a.py": numbered(**VENDOR)})
    stop(repo, "--at-once")

    reasons = [[module["reason"] for module in hunk["modules"]] for hunk in hunks(repo)]

    assert reasons == [["Vendor edits"], ["Later edits"]]


@pytest.mark.parametrize("table", ['paths = ["a"]\nside = "ours"', 'paths = []\nside = "vendor"'])
def test_a_bad_keep_table_is_refused(fork, table):
    fork.write({"portkit.toml": f"[[keep]]\n{table}"})

    assert "keep" in fork.portkit(*PORT).err


@pytest.mark.parametrize(
    ("line", "check", "mode"),
    [("line3 = (", "compile", "--no-at-once"), ("line3 = gone", "names", "--at-once")],
)
def test_continue_warns_of_a_broken_resolution(repo, mode, line, check):
    two_hunks(repo)
    stop(repo, mode).write({"a.py": numbered(**UPSTREAM | VENDOR | {"line3": line})})

    [warning] = repo.portkit("continue", "--json").json["warnings"]

    assert warning.startswith(f"{check} finds a fault in the resolution: a.py:3: ")


@pytest.mark.parametrize("rest", [{}, {"c.py": "c = 'ours only'\n"}])
def test_skip_is_advised_only_when_it_loses_nothing_but_the_conflict(repo, rest):
    quiet = {f"line{n}": f"line{n} = quiet({n})" for n in range(10, 20)}
    landed = quiet | {"line19": "line19 = None"}
    base = {"a.py": numbered(), "c.py": "c = 0\n"}
    diverge(repo, base, {"a.py": numbered(**landed)}, {"a.py": numbered(**quiet)} | rest)

    conflict = repo.portkit(*PORT, "--json").json["conflict"]

    assert conflict["skip_loses"] == list(rest)
    assert ("skip this one" in conflict["advice"][0]) == (not rest)
    assert ("c.py" in conflict["advice"][0]) == bool(rest)
    assert hunks(repo)[0]["base"] == "line19 = 19\n"


def test_the_targets_own_file_is_not_said_to_undo_its_edits(repo):
    new = "\nnew1 = 1\nnew2 = 2"
    upstream = numbered(30, line2="line2 = 'up'", line10="line10 = 10" + new)
    vendor = numbered(30, line2="line2 = 'ven'", line20="line20 = 20" + new)
    diverge(repo, {"f.py": numbered(30)}, {"f.py": upstream}, {"f.py": vendor, "h.py": "y = 1\n"})
    stop(repo)("checkout", "HEAD", "--", "f.py")

    assert repo.portkit("continue", "--json").json["warnings"] == []


def test_rewording_a_cleanly_merged_line_is_not_undoing_it(repo):
    two_hunks(repo)
    stop(repo).write({"a.py": numbered(**UPSTREAM | VENDOR | {"line9": "line9 = 'cleaner'"})})

    assert repo.portkit("continue", "--json").json["warnings"] == []
