"""Finding out whether a folder still applies with the modules that its branch left out."""

from __future__ import annotations

from portkit.modules.prove import rebuild
from portkit.modules.refresh.compare_branch import BranchComparison, ModuleVerdict
from portkit.text import listed, short

_MOST_NAMED = 5


def left_out_warning(comparison: BranchComparison, verdicts: list[ModuleVerdict]) -> str | None:
    """Return a warning if the branch's tags select absent modules with which `apply` would stop.

    It reads the folder as it is now.
    """
    known = comparison.modules
    present = [v.module for v in verdicts if v.assigned and v.state != "dropped"]
    tags = {tag for name in present if name in known for tag in known[name].tags}
    absent = [m.name for m in comparison.absent(verdicts) if tags.issuperset(m.tags)]
    expected = comparison.applicable(absent)
    absent = [name for name in absent if name in expected]
    if not absent or not present:
        return None
    repo, folder = comparison.repo, str(comparison.update.folder)
    fault = rebuild(repo, folder, comparison.base_tree, [*present, *absent]).fault(repo, None)
    return fault and (
        f"with {listed(absent, _MOST_NAMED)}, which {comparison.options.branch} lacks, the folder "
        f"does not apply to {short(comparison.base)}: {fault}. Remove with `portkit drop` what "
        "was left out for good"
    )
