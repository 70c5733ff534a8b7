from __future__ import annotations

import os
import shlex

import click

from portkit.cli.selection_options import patches_folder, patches_option
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, echo_table, styled
from portkit.scaffold.project import fork_files, write_absent
from portkit_runtime._format.series import module_names


@click.command("init")
@with_session
@patches_option
@click.option(
    "--ci", type=click.Choice(["github", "gitlab"]), help="Also write a nightly job that ports."
)
@click.option("--upstream-url", metavar="URL", help="For --ci; by default the upstream remote's.")
@click.option("--upstream-branch", metavar="NAME", help="For --ci: the branch to follow.")
@click.option("--wheel", is_flag=True, help="Also write a package that carries the modules.")
@click.option("--name", metavar="NAME", help="For --wheel: the distribution's name.")
@click.option(
    "--activate",
    multiple=True,
    metavar="SELECTOR",
    help="For --wheel: a module or tag:TAG that is active once it is installed. Repeats.",
)
@click.option("--runtime-only", is_flag=True, help="For --wheel: depend on portkit-runtime alone.")
def command(
    session: Session,
    patches: str | None,
    ci: str | None,
    upstream_url: str | None,
    upstream_branch: str | None,
    wheel: bool,
    name: str | None,
    activate: tuple[str, ...],
    runtime_only: bool,
) -> None:
    """Set a fork up: settings and a patches folder. No file is ever overwritten."""
    if (upstream_url or upstream_branch) and not ci:
        raise click.UsageError("--upstream-url and --upstream-branch need --ci.")
    if (name or activate or runtime_only) and not wheel:
        raise click.UsageError("--name, --activate and --runtime-only need --wheel.")
    root = os.path.abspath(session.settings.root)
    folder = patches_folder(session, patches, must_exist=False)
    relative = os.path.relpath(folder, root)
    files = fork_files(root, relative)
    steps = []
    if not (os.path.isdir(folder) and module_names(folder)):
        steps.append("portkit extract --from FORK --onto UPSTREAM, or portkit new NAME")
    if ci:
        from portkit.scaffold.workflow import (
            WORKFLOW,
            github_workflow,
            gitlab_path,
            gitlab_pipeline,
        )

        job, write = (
            (WORKFLOW, github_workflow) if ci == "github" else (gitlab_path(root), gitlab_pipeline)
        )
        files[job], to_do = write(session.repo, relative, upstream_url, upstream_branch)
        if ci == "gitlab" and job != ".gitlab-ci.yml":
            steps.append(f"add {job} to the `include:` list of .gitlab-ci.yml")
            steps.append("if that file has no stage `test`, give portkit-forecast one that it has")
        steps += to_do
    written = []
    if wheel:
        from portkit.scaffold.wheel import scaffold_wheel

        paths = scaffold_wheel(root, folder, name, activate, runtime_only)
        written += [os.path.relpath(os.path.join(root, path), root) for path in paths]
        package = shlex.quote(os.path.join(".", os.path.relpath(os.path.dirname(paths[0]))))
        steps.append(f"pip wheel --no-deps {package}")
        needs = "portkit-runtime" if runtime_only else "portkit"
        steps.append(f"install it together with {needs}'s own wheel or URL, which it depends on")
    written += write_absent(root, files)
    kept = [path for path in files if path not in written]

    def show() -> None:
        rows = [[styled("wrote", "green"), path] for path in written]
        echo_table(rows + [[styled("kept", dim=True), path] for path in kept], indent="  ")
        for step in steps:
            echo("Next: ", step)

    session.emit({"status": "ok", "written": written, "kept": kept, "next": steps}, show)
