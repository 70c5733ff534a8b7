import copy
import json
import random
from xml.etree import ElementTree

import pytest

from portkit.markdown import fit
from tests.support import Git, portkit

FORECAST = "forecast", "--from", "vendor"
PORT = "port", "--from", "vendor", "--dry-run"


def save(git, name, *args):
    path = git.path.parent / name
    path.write_text(git.portkit(*args, "--json").out)
    return path


def test_a_matrix_of_refs_and_shards_merges_into_the_whole_grid(troubled):
    whole = troubled.portkit(*FORECAST, "--onto=v1", "--onto=main", "--report=whole.md")
    parts = [
        save(troubled, f"{ref}{n}.json", *FORECAST, f"--onto={ref}", f"--shard={n}/2")
        for ref in ("v1", "main")
        for n in (2, 1)
    ]
    merged = portkit("report", *parts, parts[0], cwd=troubled.path.parent)
    assert merged.code == whole.code == 1
    assert merged.out == (troubled.path / "whole.md").read_text()
    again = save(troubled, "all.json", "report", *parts)
    assert portkit("report", again).out == merged.out


def test_a_saved_port_gives_the_report_that_the_port_wrote(troubled):
    args = "port", "--from=vendor", "--onto=v1", "--branch=new", "--report=pr.md"
    saved = save(troubled, "port.json", *args)
    assert troubled.portkit("report", saved).out == (troubled.path / "pr.md").read_text()


def test_a_saved_conflict_keeps_its_sides_and_culprits(troubled, tmp_path):
    saved = save(troubled, "port.json", *PORT, "--onto=main", "--report=a.html", "--report=a.md")
    troubled.portkit("report", saved, "--report=b.html", "--report=b.md")
    first, second = ((troubled.path / name).read_text() for name in ("a.html", "b.html"))
    assert first.count('class="sides"') == second.count('class="sides"') > 0
    assert (troubled.path / "a.md").read_text() == (troubled.path / "b.md").read_text()
    other = Git.init(tmp_path / "other")
    assert other.portkit("report", saved, "--report=c.html").code == 1
    assert "not in this repository" in (other.path / "c.html").read_text()


def test_a_checked_range_is_not_reported_as_a_port(troubled):
    saved = save(troubled, "check.json", "check", "v1..vendor", "--report=check.md")
    text = (troubled.path / "check.md").read_text()
    assert "Checks 3 commits in `v1..vendor`." in text
    assert "->" not in text
    assert troubled.portkit("report", saved).out == text


def test_junit_has_a_case_for_each_cell_and_check(troubled):
    troubled.write({"portkit.toml": '[[checks]]\nname = "lint"\ncommand = ["no-such-tool"]\n'})
    files = (
        save(troubled, "f.json", *FORECAST, "--onto=main"),
        save(troubled, "p.json", *PORT, "--onto=v1"),
    )
    assert troubled.portkit("report", *files, "--report=junit.xml", "--report=all.html").code == 1
    forecast, port = ElementTree.parse(troubled.path / "junit.xml").getroot()
    assert forecast.get("tests") == "3"
    assert forecast.get("failures") == "2"
    outcomes = {case.get("name"): [child.tag for child in case] for case in port}
    assert outcomes == {
        "replay": [],
        "diff": ["failure"],
        "compile": [],
        "names": [],
        "interfaces": [],
        "lint": ["skipped"],
    }


def test_github_gets_annotations_and_a_step_summary(troubled, tmp_path, monkeypatch):
    summary = tmp_path / "summary"
    summary.write_text("Earlier\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    saved = save(troubled, "f.json", *FORECAST, "--onto=main")
    document = json.loads(saved.read_text())
    document["results"][0]["files"] = ["a,b\n::notice::c.py"]
    saved.write_text(json.dumps(document))
    conflict, broken = troubled.portkit("report", saved, "--github").out.splitlines()
    assert conflict.startswith("::error file=a%2Cb%0A%3A%3Anotice%3A%3Ac.py,title=")
    assert conflict.endswith("\\x1b[31m,%250A")
    assert broken.startswith("::error file=user.py,line=1,")
    assert summary.read_text().startswith("Earlier\n## Forecast")


def test_a_long_report_is_cut_between_items():
    item = "- é\n  ```\n  code\n  ```\n"
    cut = fit(item * 1000, 500)
    assert len(cut.encode()) <= 500
    assert cut.count("```") % 2 == 0
    assert "Cut short" in cut


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("[" * 100_000, "not JSON"),
        ("[]", "not written by portkit"),
        ('{"format": 2}', "Upgrade"),
        ('{"format": 1}', "'onto' is missing"),
        ('{"format": 1, "status": "error", "error": {"message": "boom"}}', "an error: boom"),
        (
            '{"format": 1, "onto": "a", "commits": [{"source": "\\ud800", "subject": ""}]}',
            "not an object id",
        ),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_result_is_refused(tmp_path, content, cause):
    (tmp_path / "a.json").write_text(content)
    outcome = portkit("report", "a.json", cwd=tmp_path)
    assert outcome.code == 2
    assert cause in outcome.err


def test_the_contracts_fields_suffice_and_unknown_ones_are_ignored(tmp_path):
    cell = {"change": "a", "onto": "1" * 40, "verdict": "clean", "files": [], "later": 1}
    text = json.dumps({"format": 1, "results": [cell]}, indent=1).replace("\n", "\r\n")
    (tmp_path / "a.json").write_text("\ufeff" + text)
    outcome = portkit("report", "a.json", cwd=tmp_path)
    assert outcome.code == 0
    assert "| a | clean |" in outcome.out


def damage(value, chance):
    keys = list(value) if isinstance(value, dict) else range(len(value))
    key = chance.choice(keys)
    if value[key] and isinstance(value[key], dict | list) and chance.random() < 0.9:
        damage(value[key], chance)
    elif chance.random() < 0.3:
        del value[key]
    else:
        value[key] = chance.choice([None, -1, "", "\ud800", [], {}, [[]], True, 1e99])


def test_damaged_results_never_crash(troubled, tmp_path):
    commands = (*FORECAST, "--onto=main"), (*PORT, "--onto=main"), (*PORT, "--onto=v1")
    documents = [troubled.portkit(*command, "--json").json for command in commands]
    chance = random.Random(0)
    for _ in range(150):
        document = copy.deepcopy(chance.choice(documents))
        damage(document, chance)
        (tmp_path / "a.json").write_text(json.dumps(document))
        reports = (f"--report=r.{kind}" for kind in ("md", "html", "xml"))
        assert portkit("report", "a.json", *reports, "--github", cwd=tmp_path).code in (0, 1, 2)
