"""What CI systems keep of annotations and JUnit."""

from xml.etree import ElementTree

from portkit.model import Finding
from portkit.report.annotations import render_annotations
from portkit.report.ci_cases import Case
from portkit.report.junit import render_junit


def test_each_module_gets_an_annotation_before_any_gets_two():
    many = [Finding("a.py", line, "bad") for line in range(1, 12)]
    checked = [Finding(f"{name}.py", 1, "bad", module=name) for name in "accd"]
    cases = [
        Case("forecast on main", "a", "failure", "conflict", many),
        Case("forecast on v1", "a", "failure", "conflict", many),
        Case("forecast on v1", "b", "failure", "conflict", [Finding("b.py", 1, "bad")]),
        Case("port", "names", "failure", "4 findings", checked),
    ]
    files = [line.removeprefix("::error file=")[0] for line in render_annotations(cases)]
    assert files[:4] == ["a", "b", "c", "d"]
    assert len(files) == 27


def test_a_junit_failures_body_repeats_its_message():
    case = Case("port", "a", "failure", "first bad commit 1234", output="the log")
    failure = ElementTree.fromstring(render_junit([case])).find(".//failure")
    assert failure.text == "first bad commit 1234\nthe log"
