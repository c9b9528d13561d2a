import os

from tests.chaos.judge import judge
from tests.chaos.plan import Job, Size
from tests.chaos.storm import Storm
from tests.support.stage import StandIn
from tests.support.standin.log import Log


def test_a_short_storm_breaks_no_promise(mesh):
    storm = Storm(mesh, Size(seed=1, senders=8, messages=100, agents=4))
    messages = storm.run()
    verdict = judge(storm, messages)
    assert verdict.passed, str(verdict)
    assert verdict.counts["taken by their agent"] > 50, str(verdict)
    assert verdict.counts["of those, as riders"] > 0, str(verdict)

    # The judge must be able to fail: take one agent's log away, and replay another's.
    silent, echoing, *_ = sorted(mesh.stage.all(), key=lambda standin: -len(standin.prompts))
    silent.log.unlink()
    echoing.log.write_bytes(echoing.log.read_bytes() * 2)
    faults = judge(storm, messages).faults
    assert all(faults[kind] for kind in ("lost without notice", "typed twice", "out of order"))


def test_a_storm_ends_though_an_agent_swallows_every_enter_of_a_message(mesh):
    storm = Storm(mesh, Size(senders=1, messages=2, agents=1))
    plain = {"slot": 0, "asks": False, "agent_exits": False, "kill_dispatcher": False, "kill_sender": None}
    storm.jobs = [Job("sender", 0, orders={"swallow": 5}, **plain), Job("sender", 1, orders=None, **plain)]

    verdict = judge(storm, storm.run())

    assert not any(verdict.faults.values()), str(verdict)
    counted = ("status unconfirmed", "boxes cleared by a person", "taken by their agent")
    assert [verdict.counts[name] for name in counted] == [1, 1, 1]


def test_a_stand_in_whose_pid_has_come_round_again_has_a_log_of_its_own(tmp_path):
    for name in ("first", "second"):
        log = Log(tmp_path)
        log.write("start", name=name)
        os.close(log.fd)

    found = [StandIn(path) for path in sorted(tmp_path.iterdir())]

    assert [(standin.pid, standin.start["name"]) for standin in found] == [
        (os.getpid(), "first"),
        (os.getpid(), "second"),
    ]
