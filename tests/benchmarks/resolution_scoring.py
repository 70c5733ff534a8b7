"""Comparing a resolved file with the maintainers', and wiggle as the peer."""

import ast
import subprocess

from portkit.python.parse import parse


def shape(source):
    tree = parse(source)
    if tree is None:
        return source
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    names = {
        (getattr(node, "module", None), getattr(node, "level", None), alias.name, alias.asname)
        for node in imports
        for alias in node.names
    }
    return names, [ast.dump(node) for node in tree.body if node not in imports]


def matches(path, content, landed):
    if content == landed or content is None or landed is None:
        return content == landed
    if path.endswith((".py", ".pyi")):
        return shape(content) == shape(landed)
    return b"".join(content.split()) == b"".join(landed.split())


def by_wiggle(repo, merge, folder):
    """The content of each conflicted file that wiggle merges."""
    merged = {}
    for file in merge.files:
        stages = {"ours": file.ours, "base": file.base, "theirs": file.theirs}
        if all(entry and entry.is_file for entry in stages.values()):
            for name, entry in stages.items():
                (folder / name).write_bytes(repo.objects.read(entry.oid))
            done = subprocess.run(["wiggle", "--merge", *stages], cwd=folder, capture_output=True)
            if done.returncode == 0:
                merged[file.path] = done.stdout
    return merged
