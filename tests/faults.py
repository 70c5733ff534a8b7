"""Stop a real portkit process just before each thing it writes."""

import errno
import itertools
import os
import shutil
import signal
import sys
import tempfile
import warnings

from tests.support import portkit

_WRITING_GIT = {"index-pack", "unpack-objects", "update-ref", "read-tree", "update-index", "add"}
_WRITING_CALLS = {"os.rename", "os.remove", "os.mkdir", "shutil.rmtree"}
_FINISHED, _STRUCK = 0, 77


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def interrupt():
    raise KeyboardInterrupt


def _writes(event, details, root):
    if event == "subprocess.Popen":
        return bool(_WRITING_GIT & set(details[1]))
    opened = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
    if (opened or event in _WRITING_CALLS) and not isinstance(details[0], int):
        path = os.fsdecode(details[0])
        return path.startswith(root) or (not os.path.isabs(path) and details[-1] in (-1, None))
    return False


def _run_in_child(arguments, root, step, fault):
    steps = itertools.count()
    struck = []

    def watch(event, details):
        if not struck and _writes(event, details, root) and next(steps) == step:
            struck.append(event)
            fault()

    sys.addaudithook(watch)
    done = portkit(*arguments, cwd=root)
    if struck and fault is interrupt:
        assert done.code == 130
    return _STRUCK if struck else _FINISHED


def each_fault(repo, arguments, fault):
    """Yield once for each step at which the command was stopped, restoring `repo` between."""
    root, copy = str(repo.path), f"{repo.path}.before"
    shutil.copytree(root, copy, symlinks=True)
    for step in itertools.count():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            child = os.fork()
        if not child:
            code = 1
            try:
                tempfile.tempdir = tempfile.mkdtemp(dir=repo.path.parent, prefix="tmp")
                code = _run_in_child(arguments, root, step, fault)
            finally:
                os._exit(code)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code == _FINISHED:
            assert step, "the command wrote nothing"
            return
        assert code in (_STRUCK, -signal.SIGKILL), f"step {step} ended in a crash"
        yield step
        shutil.rmtree(root)
        shutil.copytree(copy, root, symlinks=True)
