"""Which files a type checker is given for the sake of others."""

import pytest

from portkit.git.trees import diff_trees
from portkit.python.project import Project
from portkit.python.reach import Reach, search_roots

TREE = {
    "pkg/__init__.py": "",
    "pkg/a.py": "def late():\n    from .b import (\n        x,  # (y)\n        y)\n",
    "pkg/b.py": "",
    "pkg/b.pyi": "",
    "pkg/unused.py": "",
    "pkg/sub/__init__.py": "",
    "pkg/sub/c.py": "",
    "bare/deep/d.py": "",
    "src/lib.py": "",
    "scripts/sibling.py": "",
}
PACKAGE = {"pkg/__init__.py"}


@pytest.fixture
def project(git, repo):
    return lambda files: Project(repo, repo.objects.tree_of(git.commit("Change", files)))


@pytest.mark.parametrize(
    ("source", "needed"),
    [
        ("import os\n", set()),
        ("from pkg.a import late\n", PACKAGE | {"pkg/a.py", "pkg/b.py", "pkg/b.pyi"}),
        ("import os, lib as l; import sibling\n", {"src/lib.py", "scripts/sibling.py"}),
        ("from pkg \\\n  import sub\n", PACKAGE | {"pkg/sub/__init__.py"}),
        ("from pkg.sub import *\n", PACKAGE | {"pkg/sub/__init__.py", "pkg/sub/c.py"}),
        ("import pkg\npkg.sub.c\n", PACKAGE | {"pkg/sub/__init__.py", "pkg/sub/c.py"}),
        ("# from a import (\n#   b)\nfrom ..pkg import unused\n", PACKAGE | {"pkg/unused.py"}),
        ("'import (#)'\nfrom ..pkg import unused\n", PACKAGE | {"pkg/unused.py"}),
        ("import_module('lib'), __import__('sibling')\n", {"src/lib.py", "scripts/sibling.py"}),
        ("import bare\n", {"bare/deep/d.py"}),
        ("from ..pkg import unused\n", PACKAGE | {"pkg/unused.py"}),
    ],
)
def test_a_file_reaches_what_it_may_import(project, source, needed):
    head, paths = project(TREE | {"scripts/main.py": source}), ["scripts/main.py"]
    reach = Reach(head, paths, search_roots(head, paths))

    assert reach.files.keys() - {"scripts/main.py"} == needed


@pytest.mark.parametrize(
    ("edit", "is_affected"),
    [
        ({"main.py": "import pkg.a, gone  # Edited.\n"}, True),
        ({"pkg/b.pyi": "x = 1\n"}, True),
        ({"pkg/__init__.py": "x = 1\n"}, True),
        ({"gone.py": ""}, True),
        ({"pkg/new.py": ""}, True),
        ({"pkg/unused.py": "x = 1\n", "other.py": ""}, False),
    ],
)
def test_a_file_is_affected_by_what_it_reads_or_looks_for(project, repo, edit, is_affected):
    head = project(TREE | {"main.py": "import pkg.a, gone\n"})
    edits = diff_trees(repo, project(edit).tree, head.tree)

    assert ("main.py" in Reach(head, ["main.py"], [""]).affected_by(edits)) == is_affected
