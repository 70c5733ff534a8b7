"""Reading, writing and packing commits, and the identities in them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from portkit.errors import PortkitError
from portkit.git.repo import Repo
from portkit.model import Commit, Edit, Entry
from portkit.text import to_bytes, to_text

NOBODY = "portkit <portkit@invalid> 0 +0000"
"""The author of commits that no branch will hold."""


def load_commits(repo: Repo, oids: Sequence[str]) -> list[Commit]:
    contents = repo.objects.read_many(oids)
    return [repo.objects.parse_commit(*pair) for pair in zip(oids, contents, strict=True)]


def read_commits(repo: Repo, rev_list_args: Sequence[str]) -> list[tuple[Commit, list[Edit]]]:
    """Return the commits that `git rev-list` gives, each with its edits to its first parent."""
    commits = load_commits(repo, repo.text("rev-list", *rev_list_args, "--").split())
    return list(zip(commits, read_edits(repo, commits), strict=True))


def read_edits(repo: Repo, commits: Sequence[Commit]) -> list[list[Edit]]:
    """Return what each commit changes against its first parent, from one git process."""
    if not commits:
        return []
    pairs = "".join(" ".join((commit.oid, *commit.parents[:1])) + "\n" for commit in commits)
    options = ["--stdin", "--always", "--root", "-r", "-z", "--raw", "--no-renames"]
    output = repo.text("diff-tree", *options, "--ignore-submodules=none", input=pairs.encode())
    return list(_parse_raw(iter(output.split("\0")[1:])))


def _parse_raw(fields: Iterator[str]) -> Iterator[list[Edit]]:
    edits: list[Edit] = []
    for field in fields:
        if field.startswith(":"):
            old_mode, new_mode, old_oid, new_oid, _ = field[1:].split(" ")
            old = None if old_mode == "000000" else Entry(old_mode, old_oid)
            new = None if new_mode == "000000" else Entry(new_mode, new_oid)
            edits.append(Edit(next(fields), old, new))
        else:
            yield edits
            edits = []


def committer_identity(repo: Repo) -> str:
    """Return the identity of whoever runs portkit, as `Name <email> seconds zone`."""
    done = repo.run("var", "GIT_COMMITTER_IDENT", ok=None, env=_fixed_date(repo))
    if done.returncode:
        raise PortkitError(
            f"git has no identity to commit with: {to_text(done.stderr).strip().splitlines()[-1]}",
            'Run `git config user.name "Your Name"` and `git config user.email you@example.com`.',
        )
    return to_text(done.stdout).strip()


def _fixed_date(repo: Repo) -> dict[str, str]:
    """Return git's variable for the time in `SOURCE_DATE_EPOCH`, unless git's own is set."""
    seconds = repo.env.get("SOURCE_DATE_EPOCH")
    if not seconds or repo.env.get("GIT_COMMITTER_DATE"):
        return {}
    if not re.fullmatch("[0-9]{1,11}", seconds):
        raise PortkitError(
            f"SOURCE_DATE_EPOCH is {seconds!r}, which is not a time",
            "Set it to the seconds since 1970, as `git log -1 --format=%ct` gives, or unset it.",
        )
    return {"GIT_COMMITTER_DATE": f"@{int(seconds)} +0000"}


def person(identity: str) -> str:
    """Return the `Name <email>` of an identity, without the time."""
    return identity[: identity.rfind(">") + 1]


def write_commit(
    repo: Repo,
    tree: str,
    parents: Sequence[str] = (),
    message: str = "",
    *,
    author: str = NOBODY,
    committer: str = NOBODY,
    sign: bool = False,
    headers: Sequence[str] = (),
) -> str:
    """Store a commit and return its id. Signing starts a git process, and takes no `headers`."""
    if sign:
        env = identity_variables("AUTHOR", author) | identity_variables("COMMITTER", committer)
        options = [word for parent in parents for word in ("-p", parent)]
        command = ["-c", "i18n.commitEncoding=UTF-8", "commit-tree", "-S", *options, tree]
        return repo.text(*command, input=to_bytes(message), env=env)
    head = [f"tree {tree}", *(f"parent {parent}" for parent in parents)]
    text = "\n".join([*head, f"author {author}", f"committer {committer}", *headers, "", message])
    return repo.objects.write("commit", to_bytes(text))


def commit_header(repo: Repo, oid: str, name: str) -> str | None:
    """Return the value of a commit's header of one line, if it has that header."""
    lines = to_text(repo.objects.read(oid).partition(b"\n\n")[0]).split("\n")
    return next((line.partition(" ")[2] for line in lines if line.startswith(f"{name} ")), None)


def identity_variables(role: str, identity: str) -> dict[str, str]:
    """Return the variables that give git this identity for `role`, AUTHOR or COMMITTER."""
    name, _, rest = identity.partition("<")
    email, _, date = rest.rpartition(">")
    values = {"NAME": name.strip(), "EMAIL": email, "DATE": f"@{date.strip()}"}
    return {f"GIT_{role}_{key}": value for key, value in values.items()}


def commit_as(repo: Repo, identity: str) -> None:
    """Make `identity` the committer from now on, whatever git is set to."""
    repo.env |= identity_variables("COMMITTER", identity)


def pack_commits(repo: Repo, tips: Sequence[str], known: Sequence[str]) -> bytes:
    """Return a pack of what a repository that has `known` needs to have `tips`."""
    revisions = "".join(f"{line}\n" for line in (*tips, *(f"^{oid}" for oid in known)))
    return repo.out("pack-objects", "--quiet", "--revs", "--stdout", input=revisions.encode())


def unpack_commits(repo: Repo, pack: bytes) -> None:
    repo.run("unpack-objects", "-q", "--strict", input=pack)
