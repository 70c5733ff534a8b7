"""Finding where a name or a Python module has gone."""

import pytest

from portkit.python.locate import files_defining, namesakes, renamed_to
from portkit.python.mentions import files_naming
from portkit.python.project import Project

SOURCE = "def rope(x):\n    return x\n"


@pytest.fixture
def project(git, repo):
    return lambda files: Project(repo, repo.objects.tree_of(git.commit("Change", files)))


def test_a_test_defines_a_name_only_for_another_test(project):
    head = project({"pkg/a.py": SOURCE, "pkg/b.py": "rope(1)\n", "tests/a.py": SOURCE})
    assert files_defining(head, "rope", near="pkg/b") == ["pkg/a.py"]
    assert files_defining(head, "rope", near="tests/b") == ["pkg/a.py", "tests/a.py"]


def test_a_moved_module_is_found_by_content_and_by_name(project):
    base = project({"pkg/ops.py": SOURCE})
    head = project({"pkg/ops.py": None, "pkg/kernels.py": SOURCE, "pkg/v2/ops/__init__.py": ""})
    assert renamed_to(head, [base], "pkg/ops") == ["pkg/kernels.py"]
    assert namesakes(head, "pkg/ops") == ["pkg/v2/ops/__init__.py"]


def test_the_index_of_words_answers_as_git_grep_does(project):
    head = project({"a.py": "x.rope = 1\n", "b/c.py": "rope_2(é)\n", "d.txt": "rope\n"})
    questions = [["rope"], ["rope_2", "x"], ["é"], ["ro"]]
    first = [files_naming(head, names) for names in questions]
    for _ in range(20):
        files_naming(head, ["other"])

    assert first == [["a.py"], ["a.py", "b/c.py"], ["b/c.py"], []]
    assert [files_naming(head, names) for names in questions] == first
