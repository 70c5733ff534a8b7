"""Objects written in process are what git reads back, however they were packed."""

import random

import pytest

from portkit.git.repo import Repo


def versions(count):
    """Successive versions of a file, with edits of every size and some that keep nothing."""
    rng = random.Random(7)
    data = rng.randbytes(40_000)
    for number in range(count):
        for _ in range(rng.randrange(1, 6)):
            at = rng.randrange(len(data) + 1)
            removed, added = (rng.choice([0, 1, 127, 128, 5000]) for _ in range(2))
            data = data[:at] + rng.randbytes(added) + data[at + removed :]
        yield {11: b"", 23: data[::-1], 31: data * 2, 37: data[:20]}.get(number, data)


def write_chain(repo, contents):
    oids = [None]
    for data in contents:
        oids.append(repo.objects.write("blob", data, oids[-1]))
    repo.objects.flush()
    return oids[1:]


def stored_bytes(git):
    return sum(file.stat().st_size for file in git.path.glob(".git/objects/*/*"))


@pytest.mark.parametrize("count", [40, 130])
def test_git_reads_back_each_version(git, repo, count):
    contents = list(versions(count))

    oids = write_chain(repo, contents)

    with Repo(git.path) as fresh:
        assert list(fresh.objects.read_many(oids)) == contents
    git("fsck", "--strict", "--no-dangling")


def test_versions_of_a_file_are_packed_as_short_chains_of_deltas(git, repo):
    start = random.Random(1).randbytes(20_000)
    contents = [start[: n * 100] + b"edit" + start[n * 100 :] for n in range(120)]

    write_chain(repo, contents)

    assert stored_bytes(git) < sum(map(len, contents)) / 10
    listing = git("verify-pack", "--stat-only", *git.path.glob(".git/objects/pack/*.idx"))
    assert "chain length = 50:" in listing
    assert "chain length = 51:" not in listing


def test_blobs_that_git_has_are_not_packed_again(git, repo):
    contents = list(versions(130))
    write_chain(repo, contents[:110])
    packs = set(git.path.glob(".git/objects/pack/*"))

    with Repo(git.path) as again:
        oids = write_chain(again, contents)

    assert set(git.path.glob(".git/objects/pack/*")) == packs
    with Repo(git.path) as fresh:
        assert list(fresh.objects.read_many(oids)) == contents


def test_a_partial_clone_asks_its_remote_for_no_new_blob(fork, tmp_path):
    fork("config", "uploadpack.allowFilter", "true")
    clone = fork.clone(tmp_path / "partial", "--filter=blob:none")
    clone("config", "remote.origin.uploadpack", f"touch {tmp_path}/asked; git-upload-pack")

    with Repo(clone.path) as repo:
        write_chain(repo, versions(130))

    assert not (tmp_path / "asked").exists()
