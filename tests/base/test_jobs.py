"""A job's limits, with the real runner."""

import contextlib
import os
import re
import signal
import subprocess
import sys

import pytest

from mesh_core.base import system
from mesh_core.base.files import Folder
from mesh_core.base.jobs import runner
from mesh_core.base.jobs.job import Job
from mesh_core.base.jobs.runner import ERRORS, OUTPUT, JobSpec
from tests.support.waiting import wait_until

LIMIT = JobSpec.most_output_bytes
ENVIRONMENT = {"PATH": os.defpath, "PWD": "/"}


@pytest.fixture
def job(tmp_path):
    job = Job(Folder(str(tmp_path), "job"))
    yield job
    job.stop()
    wait_until(lambda: not job.is_running())


def start(job, argv, seconds=60.0, **limits):
    job.start(JobSpec(argv, [], job.folder.root, job.folder.root, seconds, **limits), ENVIRONMENT)


def shell(script):
    return ["/bin/sh", "-c", script]


def problem(job):
    wait_until(lambda: not job.is_running())
    return job.problem()


@pytest.mark.parametrize("limit", [1000, LIMIT])
def test_of_too_much_output_the_start_and_the_end_are_kept_and_the_rest_is_counted(job, limit):
    start(job, shell("seq 700000; echo few >&2"), most_output_bytes=limit)
    assert problem(job) == ""
    printed, kept = "".join(f"{number}\n" for number in range(1, 700_001)), job.folder.read(OUTPUT).decode()
    first, dropped, last = re.split(r"\n\[(\d+) bytes were dropped here.\]\n", kept)
    assert first == printed[: limit // 8] and last == printed[len(first) + int(dropped) :]
    assert limit // 2 <= len(last) < len(kept) <= limit
    assert (job.has_dropped(OUTPUT), job.has_dropped(ERRORS), job.tail(ERRORS, 100)) == (True, False, "few")


def test_no_slow_disk_lies_between_a_childs_start_and_the_record_of_its_group(job, monkeypatch):
    job.folder.write(runner.PROMPT, b"")
    with monkeypatch.context() as patch:
        patch.setattr(system, "sync", lambda _: pytest.fail("a runner killed now would leave its child running"))
        assert runner._run(job.folder, JobSpec(shell("echo $$"), [], job.folder.root, job.folder.root, 60)) == ""

    assert job.folder.read_json(runner.GROUP) == int(job.folder.read(OUTPUT))


def test_a_job_that_a_power_cut_left_with_an_empty_group_file_is_removed(tmp_path):
    job = Job(Folder(str(tmp_path), "job"))
    job.folder.write_json(runner.STARTED, {"boot": "an earlier one"})
    job.folder.write(runner.GROUP, b"")

    job.remove()

    assert not (tmp_path / "job").exists()


def test_output_that_just_fits_is_whole(job):
    start(job, ["head", "-c", str(LIMIT), "/dev/zero"])
    assert problem(job) == "" and job.folder.read(OUTPUT) == bytes(LIMIT) and not job.has_dropped(OUTPUT)


@pytest.mark.parametrize(("seconds", "ending"), [(60, "it was stopped"), (0.5, "it timed out after 0.5 s")])
def test_a_flood_stays_within_the_limit_and_can_be_ended(job, seconds, ending):
    start(job, shell("yes >&2 & yes"), seconds)
    wait_until(lambda: job.has_dropped(OUTPUT) and job.has_dropped(ERRORS))
    assert all(os.path.getsize(job.folder.path(name)) <= LIMIT for name in (OUTPUT, ERRORS) * 100)
    if "stopped" in ending:
        job.stop()
    assert problem(job) == ending


def test_a_job_may_print_much_while_it_is_being_stopped(job):
    start(job, shell("trap 'head -c 5000000 /dev/zero; echo tidied; exit' TERM; echo ready; sleep 60 & wait"))
    wait_until(lambda: OUTPUT in job.folder.names() and job.tail(OUTPUT, 10) == "ready")
    job.stop()
    assert problem(job) == "it was stopped" and job.tail(OUTPUT, 7) == "tidied"


@pytest.mark.parametrize("daemon", [["sleep", "600"], ["yes"]])
def test_a_job_ends_though_a_daemon_still_holds_its_output(job, daemon):
    script = f"import subprocess, sys; print(subprocess.Popen({daemon}, start_new_session=True).pid, file=sys.stderr)"
    start(job, [sys.executable, "-c", script])
    try:
        assert problem(job) == ""
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(job.tail(ERRORS, 20)), signal.SIGKILL)


def test_pwd_names_the_folder_that_a_job_runs_in(job):
    start(job, ["printenv", "PWD"])
    assert problem(job) == "" and job.tail(OUTPUT, 1000) == job.folder.root


def test_a_script_that_names_no_interpreter_runs_in_the_shell(job):
    job.folder.write("script", b'echo "got $1"\n', 0o700)
    start(job, [job.folder.path("script"), "this"])
    assert problem(job) == "" and job.tail(OUTPUT, 100) == "got this"


def run_as_an_earlier_release_asks(job, argv, before=":"):
    root = job.folder.root
    job.folder.write(runner.PROMPT, b"")
    spec = {"argv": argv, "stop": [], "folder": root, "workspace": root, "timeout_seconds": 60}
    job.folder.write_json(runner.JOB, spec)
    main = f"from {runner.__name__} import main; main()"
    command = [*shell(f'{before}; exec "$@"'), "sh", sys.executable, "-B", "-c", main, job.folder.path()]
    subprocess.run(command, env=ENVIRONMENT, check=True)


def test_a_job_that_states_no_limit_keeps_as_much_as_its_release_reads(job):
    run_as_an_earlier_release_asks(job, ["head", "-c", str(2 * LIMIT), "/dev/zero"])
    assert job.problem() == "" and len(job.folder.read(OUTPUT)) == 2 * LIMIT


def test_a_job_whose_output_cannot_be_stored_has_failed(job):
    run_as_an_earlier_release_asks(job, ["head", "-c", str(4 * LIMIT), "/dev/zero"], before="ulimit -f 8")
    assert job.problem().startswith("its output could not be stored")
