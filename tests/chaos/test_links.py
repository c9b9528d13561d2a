from tests.chaos.link_judge import judge_links
from tests.chaos.link_plan import LinkSize
from tests.chaos.link_storm import LinkStorm


def test_a_short_storm_over_links_breaks_no_promise(mesh):
    storm = LinkStorm(mesh, LinkSize(seed=1, messages=60, seconds=20, timeout_seconds=3))
    messages = storm.run()
    verdict = judge_links(storm, messages)
    assert verdict.passed, str(verdict)
    assert verdict.counts["taken by their agent"] > 20 and verdict.counts["answers taken"] > 0, str(verdict)

    # The judge must be able to fail: give one agent's log to its namesake on another host, and replay another's.
    robbed, given, echoing = (storm.receivers[key].log for key in (("gpu", 0), ("laptop", 0), ("gpu", 1)))
    given.write_bytes(robbed.read_bytes())
    robbed.write_bytes(robbed.read_bytes().partition(b"\n")[0] + b"\n")
    echoing.write_bytes(echoing.read_bytes() * 2)
    faults = judge_links(storm, messages).faults
    assert all(faults.values()), faults
