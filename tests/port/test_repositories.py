"""Repositories as they come."""

import shutil
import subprocess

import pytest

from tests.support import Git, numbered, portkit

PORT = ("port", "--from", "vendor", "--onto", "main", "--branch", "v2")


def bare(source, path):
    return source.clone(path, "--bare")


def linked(source, path):
    source("worktree", "add", "-q", "--detach", path)
    return Git(path)


def subdirectory(source, path):
    return Git(source.path / "pkg")


def sparse(source, path):
    source("sparse-checkout", "init", "--cone")
    assert not (source.path / "pkg").exists()
    return source


def blobless(source, path):
    source("config", "uploadpack.allowFilter", "true")
    source("config", "uploadpack.allowAnySHA1InWant", "true")
    return source.clone(path, "--bare", "--filter=blob:none")


def shallow(source, path):
    copy = source.clone(path, "--bare", "--depth=4", "--no-single-branch")
    assert copy("rev-parse", "--is-shallow-repository") == "true"
    return copy


def opinionated(source, path):
    settings = {
        "apply.whitespace": "fix",
        "color.ui": "always",
        "core.abbrev": "4",
        "core.autocrlf": "true",
        "diff.external": "false",
        "diff.noprefix": "true",
        "log.showSignature": "true",
        "rerere.enabled": "true",
    }
    for key, value in settings.items():
        source("config", key, value)
    return source


def git_version():
    number = subprocess.check_output(["git", "version"], text=True).split()[2]
    return tuple(int(part) for part in number.split(".")[:2])


def build(repo):
    for number in range(4):
        repo.commit(f"Old {number}")
    repo.commit("Start", {"core.py": numbered(), "pkg/old.py": numbered(), "pkg/x.py": "x = 0\n"})
    repo.switch("vendor", "main")
    repo.commit("Edit a moved file", {"pkg/old.py": numbered(line2="line2 = 'vendor'")})
    repo.commit("Clash", {"pkg/x.py": "x = 'vendor'\n"})
    repo.switch("main")
    repo("mv", "pkg/old.py", "pkg/new.py")
    repo.commit("Move", {"pkg/x.py": "x = 'upstream'\n"})
    return repo


def port_through_a_conflict(repo):
    stopped = repo.portkit(*PORT, "--json")
    assert stopped.json["conflict"]["files"] == ["pkg/x.py"]
    worktree = Git(stopped.json["conflict"]["worktree"])
    assert worktree("status", "--porcelain") == "UU pkg/x.py"
    worktree.write({"pkg/x.py": "x = 'both'\n"})

    done = repo.portkit("continue", "--json")

    assert done.code == 0, done.text
    assert {check["result"] for check in done.json["checks"]} <= {"passed", "skipped"}
    assert repo.read("v2", "pkg/new.py").decode() == numbered(line2="line2 = 'vendor'")
    assert repo.read("v2", "pkg/x.py") == b"x = 'both'\n"
    assert repo.read("v2", "core.py").decode() == numbered()


@pytest.mark.parametrize(
    "shape", [bare, linked, subdirectory, sparse, blobless, shallow, opinionated]
)
def test_every_kind_of_clone(git, tmp_path, shape):
    port_through_a_conflict(shape(build(git), tmp_path / "other"))


@pytest.mark.parametrize("option", ["--object-format=sha256", "--ref-format=reftable"])
def test_every_storage_format(tmp_path, option):
    if "reftable" in option and git_version() < (2, 45):
        pytest.skip("reftable needs git 2.45")
    port_through_a_conflict(build(Git.init(tmp_path / "é repo", option)))


def test_a_blobless_clone_fetches_the_files_to_merge_in_one_request(git, tmp_path):
    def files(**lines):
        return {f"{name}.txt": numbered(line1=name, **lines) for name in "abcde"}

    git.commit("Start", files())
    git.switch("vendor", "main")
    git.commit("Vendor", files(line3="vendor"))
    git.switch("main")
    git.commit("Upstream", files(line15="upstream"))
    repo = blobless(git, tmp_path / "other")

    assert repo.portkit("port", "--pick", *PORT[2:], "--no-check").code == 0
    assert len(list(repo.path.glob("objects/pack/*.promisor"))) == 2


@pytest.mark.parametrize("command", ["scan", "extract", "apply"])
def test_a_blobless_clone_makes_no_request_for_each_file(git, tmp_path, command):
    def files(names, **lines):
        return {f"{name}.txt": numbered(line1=name, **lines) for name in names}

    git.commit("Start", files("abcdefghijkl"))
    git.switch("vendor", "main")
    for number in range(3):
        git.commit(f"Vendor {number}", files("abcdef", line3="v" * (number + 1)))
    git.commit("Others", files("ghijkl", line3="vendor"))
    git.switch("main")
    git.commit("Upstream", files("defghi", line15="upstream"))
    repo = blobless(git, tmp_path / "other")
    folder = [] if command == "scan" else ["--patches", tmp_path / "patches"]
    options = ["--from", "vendor", "--onto", "main", *folder]
    if command == "apply":
        git.portkit("extract", *options)
        options = ["--all", *options[2:], "--branch", "out", "--no-check"]

    assert repo.portkit(command, *options).code == 0
    assert len(list(repo.path.glob("objects/pack/*.promisor"))) <= 4


def test_a_remote_that_is_out_of_reach_is_not_tried_for_each_file(git, tmp_path):
    git.commit("Start", {"a.txt": numbered()})
    git.switch("vendor", "main")
    for number in range(4):
        git.commit(f"Vendor {number}", {"a.txt": numbered(line3=f"v{number}")})
    git.switch("main")
    git.commit("Upstream", {"a.txt": numbered(line15="upstream")})
    repo = blobless(git, tmp_path / "other")
    repo("config", "remote.origin.uploadpack", f"echo >>{tmp_path}/tries; false")

    assert repo.portkit(*PORT).code == 2
    assert len((tmp_path / "tries").read_text()) < 10


def test_a_clone_that_lacks_a_large_file(git):
    git.commit("Lock", {"big.lock": "large\n"})
    oid = git.rev("HEAD:big.lock")
    build(git)
    (git.path / ".git/objects" / oid[:2] / oid[2:]).unlink()

    port_through_a_conflict(git)

    assert git.rev("v2:big.lock") == oid


def test_submodules_links_modes_and_lfs_pointers_pass_through(fork):
    fork.switch("vendor")
    fork("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},third_party/lib")
    (fork.path / "link").symlink_to("nowhere")
    (fork.path / "util.py").chmod(0o755)
    fork("add", "link", "util.py")
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 1\n"
    attributes = "*.bin filter=lfs diff=lfs merge=lfs -text\n"
    fork.commit("Oddities", {"w.bin": pointer, ".gitattributes": attributes, "b.dat": b"\0\xff"})
    fork.switch("by-git", "main")
    fork("cherry-pick", "main..vendor")

    assert fork.portkit(*PORT).code == 0
    assert fork.tree("v2") == fork.tree("by-git")


def test_a_merge_driver_kept_in_the_tree_runs_in_a_bare_repository(fork, tmp_path):
    fork.commit(
        "Add a driver",
        {".gitattributes": "core.py merge=mine\n", "driver.sh": 'echo "merged = 1" > "$1"\n'},
    )
    repo = bare(fork, tmp_path / "bare")
    repo("config", "merge.mine.driver", "sh driver.sh %A")

    assert portkit("-C", repo.path, *PORT).code == 0
    assert repo.read("v2", "core.py") == b"merged = 1\n"


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="signing needs ssh-keygen")
def test_commit_gpgsign_is_honoured(fork, tmp_path):
    fork("config", "commit.gpgSign", "true")
    fork("config", "gpg.format", "ssh")
    fork("config", "user.signingKey", tmp_path / "key")
    refused = fork.portkit(*PORT)
    assert refused.code == 2
    assert not fork.has("v2")
    assert "commit-tree" in refused.err
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)

    assert fork.portkit(*PORT).code == 0

    assert "SSH SIGNATURE" in fork("cat-file", "commit", "v2~")
    author = ("log", "-1", "--format=%an %ae %ad", "--date=raw")
    assert fork(*author, "v2") == fork(*author, "vendor")
