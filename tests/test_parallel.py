"""Work that is spread over processes gives what one process would."""

import os
import select
import subprocess
import sys
import time

import pytest

from portkit import parallel
from portkit.git.scratch import kept_scratch
from portkit.parallel import Spread, spread


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(parallel, "_cores", lambda: 3)


@pytest.mark.parametrize("count", [0, 1, 5, 1000])
def test_results_keep_the_order_of_the_items(count):
    assert spread(lambda n: n * n, range(count), seconds=9) == [n * n for n in range(count)]


def test_little_work_starts_no_process():
    assert set(spread(lambda _: os.getpid(), range(50), seconds=0.001)) == {os.getpid()}


def wait_for(path):
    while not path.exists():
        time.sleep(0.005)


def test_helpers_work_while_the_caller_does_something_else(tmp_path):
    work = Spread(lambda path: path.touch() or os.getpid(), [tmp_path / "done"], seconds=9)
    wait_for(tmp_path / "done")

    assert work.results() != [os.getpid()]


def test_what_a_dead_helper_took_is_done_again(tmp_path):
    caller = os.getpid()

    def double(number):
        if os.getpid() != caller:
            (tmp_path / "died").touch()
            os._exit(9)
        return 2 * number

    work = Spread(double, range(5), seconds=9)
    wait_for(tmp_path / "died")

    assert work.results() == [0, 2, 4, 6, 8]


def test_a_helper_has_scratch_folders_of_its_own_which_go_with_it(repo, tmp_path):
    def scratch_path(done):
        path = repo.own(kept_scratch).path
        done.touch()
        return path

    own = repo.own(kept_scratch).path
    work = Spread(scratch_path, [tmp_path / "done"], seconds=9)
    wait_for(tmp_path / "done")

    (helpers,) = work.results()

    assert (os.path.exists(own), os.path.exists(helpers)) == (True, False)


def test_an_exception_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        spread(lambda n: 1 / n, range(20), seconds=9)


def test_the_first_items_exception_is_raised_whoever_meets_one_first(tmp_path):
    def fail(number):
        (tmp_path / "taken").touch()
        raise ValueError(f"item {number}")

    work = Spread(fail, range(20), seconds=9)
    wait_for(tmp_path / "taken")

    with pytest.raises(ValueError, match="item 0"):
        work.results()


def test_a_helper_ends_in_the_middle_of_an_item_when_its_caller_is_killed(tmp_path):
    os.mkfifo(held := tmp_path / "held")
    script = f"""
import time
from portkit import parallel
parallel._cores = lambda: 2
work = parallel.Spread(lambda _: (open({str(held)!r}, "w"), time.sleep(90)), [1], seconds=9)
time.sleep(90)
"""
    with subprocess.Popen([sys.executable, "-c", script]) as caller, open(held) as by_the_helper:
        caller.kill()

        assert select.select([by_the_helper], [], [], 60)[0]


def test_what_a_helper_prints_reaches_none_of_its_own_files(tmp_path):
    def warn(path):
        with open(path, "w"), open(path, "a"), open(path, "a"):
            os.write(2, b"a warning")
        (tmp_path / "done").touch()

    work = Spread(warn, [tmp_path / "file"], seconds=9)
    wait_for(tmp_path / "done")
    work.results()

    assert (tmp_path / "file").read_text() == ""


def test_everything_is_done_where_no_process_can_start(monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)

    assert spread(str, [1, 2], seconds=9) == ["1", "2"]


def test_a_helper_holds_none_of_the_callers_files_and_can_be_stopped():
    reader, writer = os.pipe()
    work = Spread(time.sleep, [600], seconds=9)
    os.close(writer)
    ended = select.select([reader], [], [], 60)[0]
    work.close()
    os.close(reader)

    assert ended


def test_helpers_read_objects_without_mixing_up_gits_answers(repo):
    contents = [b"%d\n" % number * 3000 for number in range(200)]
    oids = [repo.objects.write("blob", data) for data in contents]
    repo.objects.flush()
    assert repo.objects.read(oids[0]) == contents[0]

    read = parallel.spread_runs(lambda run: list(repo.objects.read_many(run)), oids, seconds=9)

    assert read == contents
