"""What every command needs: the repository, the settings, and a way to answer."""

from __future__ import annotations

import functools
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from portkit.cli.terminal import print_json
from portkit.errors import GitError
from portkit.git.repo import Repo
from portkit.settings import Settings, load_settings

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

    from portkit.upstreams.opener import UpstreamOpener

_QUIET_SECONDS = 0.5

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object on stdout."
)


class Session:
    """One run of one command. The repository and the settings open when first used."""

    def __init__(self, as_json: bool, config: str | None) -> None:
        self.as_json = as_json
        self._config = config
        self._started = time.monotonic()
        self._bar: tuple[Progress, TaskID] | None = None
        self.cleanup = ExitStack()
        self.cleanup.callback(self.end_progress)

    @functools.cached_property
    def repo(self) -> Repo:
        return self.cleanup.enter_context(Repo())

    @functools.cached_property
    def upstreams(self) -> UpstreamOpener:
        """Opens wheels, folders and releases, and git refs too if there is a repository."""
        from portkit.upstreams.opener import UpstreamOpener

        return UpstreamOpener(self.repo_if_any, self.cleanup, self.progress)

    @functools.cached_property
    def repo_if_any(self) -> Repo | None:
        try:
            return self.repo
        except GitError:
            return None

    @functools.cached_property
    def settings(self) -> Settings:
        """The settings of the user's checkout, or of the current folder outside a repository."""
        checkout = self.repo.checkout if self.repo_if_any else "."
        if self._config is None and checkout and os.path.basename(checkout) == "worktree":
            from portkit.port import journal

            # The conflict worktree holds the commits being ported, whose settings never count.
            ours = checkout == journal.state_path(self.repo, "worktree")
            if ours and (operation := journal.load(self.repo)):
                return operation.settings
        return load_settings(checkout, self._config)

    def override_settings(
        self, *, no_files: bool = False, upstream: Sequence[str] = (), skip: Sequence[str] = ()
    ) -> None:
        """Put the command line over the settings. `skip` adds to `skip_resolvers`."""
        if no_files:
            self.settings = Settings(patches=os.devnull)
        self.settings.upstream = list(upstream or self.settings.upstream)
        self.settings.skip_resolvers += skip

    def progress(self, stage: str, done: int, total: int) -> None:
        """Draw a progress bar on a terminal, once the work has taken a while."""
        if self._bar is None:
            # A stage of unknown length may not call again, so it shows at once.
            quick = total and time.monotonic() - self._started < _QUIET_SECONDS
            if quick or not sys.stderr.isatty():
                return
            self._bar = _start_bar()
        bar, task = self._bar
        bar.update(task, description=stage, completed=done, total=total or None)

    def end_progress(self) -> None:
        if self._bar is not None:
            self._bar[0].stop()
            self._bar = None

    def emit(self, payload: dict[str, Any], show: Callable[[], object]) -> None:
        """Print `payload` under --json, adding `format`; otherwise call `show`."""
        self.end_progress()
        if self.as_json:
            print_json(payload)
        else:
            show()


def _start_bar() -> tuple[Progress, TaskID]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bar = Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.start()
    return bar, bar.add_task("")


def with_session(function: Callable[..., int | None]) -> Callable[..., None]:
    """Give a command --json, --config and a `Session` to begin with. It returns its exit code."""

    @click.option("--config", metavar="FILE", help="Read settings from FILE.")
    @json_option
    @functools.wraps(function)
    def command(as_json: bool, config: str | None, **options: Any) -> None:
        ctx = click.get_current_context()
        session = Session(
            as_json or ctx.meta.get("as_json", False), config or ctx.meta.get("config")
        )
        with session.cleanup:
            code = function(session, **options)
        ctx.exit(code or 0)

    return command
