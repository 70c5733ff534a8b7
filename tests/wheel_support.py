"""Small wheels, built as a real back end would."""

import base64
import difflib
import hashlib
import zipfile
from pathlib import Path


def build_wheel(folder, files, version="1.0", name="engine", tag="py3-none-any"):
    """Write a wheel of `files`, which are text or bytes by path, and return its path."""
    info = f"{name}-{version}.dist-info"
    files = {
        **files,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    path = Path(folder) / f"{name}-{version}-{tag}.whl"
    path.parent.mkdir(parents=True, exist_ok=True)
    record = ""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            archive.writestr(member, data)
            record += f"{member},{record_hash(data)},{len(data)}\n"
        archive.writestr(f"{info}/RECORD", f"{record}{info}/RECORD,,\n")
    return path


def record_hash(data):
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest())
    return f"sha256={digest.rstrip(b'=').decode()}"


def use_index(monkeypatch, folder):
    """Make `folder` all that pip can download from."""
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))


def write_files(folder, files):
    for name, content in files.items():
        path = Path(folder) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def write_module(root, name, files=None, manifest=""):
    """Write a module for the package `engine` under `root/patches`."""
    head = f'format = 1\nsummary = "{name}"\npackage = "engine"\n'
    write_files(Path(root) / "patches" / name, {"patch.toml": head + manifest, **(files or {})})


def patch_of(path, old, new):
    """A plain diff of one file."""
    sides = (text.splitlines(keepends=True) for text in (old, new))
    return "".join(difflib.unified_diff(*sides, f"a/{path}", f"b/{path}"))


def unpack(wheel, folder):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder
