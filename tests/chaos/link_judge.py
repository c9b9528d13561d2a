"""Judges a run over links by the agents' own logs. The buses only say what was claimed."""

import collections
import re
from itertools import pairwise

from tests.chaos.judge import Verdict
from tests.chaos.link_plan import ERASED

JOB = re.compile(r"from ([^ \]]+)\] job-(\d+)-")
ANSWER = re.compile(r"from ([^ \]]+)\] DONE: answer-(\d+)-")
NOTICE = re.compile(r"(\w+) from mesh\]")
_RECOVERY_SECONDS = 30  # beyond a link's timeout, by when every host knows of the new bus


def judge_links(storm, messages):
    jobs = storm.jobs
    taken, answers = _sightings(storm, JOB, "prompt"), _sightings(storm, ANSWER, "prompt")
    pasted, pasted_answers = _sightings(storm, JOB, "paste"), _sightings(storm, ANSWER, "paste")
    arrived, answered = ({number for _, _, number in message} for message in (taken, answers))
    notices = {key: _notices(storm.hosts[key[0]], standin) for key, standin in storm.senders.items()}
    erasure_was_told = any("was erased" in one["summary"] for one in storm.hosts[ERASED].json("inbox")["messages"])

    def sender_knows(job):
        printed = storm.sent[job.number][1]
        if "id" not in printed:  # an error with an id says that the message is kept, which excuses nothing
            return "error" in printed
        return printed.get("status") in ("failed", "unconfirmed") or printed["id"] in notices[job.sender]

    def went_with_its_bus(job):
        return job.sender[0] == ERASED and storm.sent[job.number][0] < storm.erased_at and erasure_was_told

    def may_meet_the_erasure(job):
        recovered = storm.erased_at + storm.size.timeout_seconds + _RECOVERY_SECONDS
        return ERASED in job.route and storm.sent[job.number][0] < recovered

    def ends(job):
        """Each as the log that must have it, and the name that the other host knows it by."""
        pairs = (storm.senders[job.sender], job.sender[0]), (storm.receivers[job.receiver], job.receiver[0])
        return [(standin.log, f"{standin.id}@{host}") for standin, host in pairs]

    def misdirected(sightings, is_an_answer):
        for log, name, number in sightings:
            author, reader = ends(jobs[number])[:: -1 if is_an_answer else 1]
            if (log, name) != (reader[0], author[1]):
                yield number

    unfinished = [job for job in jobs if job.number not in (answered if job.asks else arrived)]
    unknown = [job for job in unfinished if not sender_knows(job)]
    streams = collections.defaultdict(list)
    for log, name, number in taken:
        streams[log, name].append(number)
    statuses = {(host, message.id): message.status for host, own in messages.items() for message in own}
    claimed = [
        job
        for job in jobs
        if statuses.get((job.sender[0], storm.sent[job.number][1].get("id"))) in ("delivered", "completed")
    ]
    counts = {
        "messages": len(jobs),
        **storm.done,
        "dials": sum(len(route.dials()) for route in storm.routes.values()),
        "taken by their agent": len(arrived),
        "requests": sum(job.asks for job in jobs),
        "answers taken": len(answered),
        "unfinished, sender told": len(unfinished) - len(unknown),
        "erased, operator told": sum(map(went_with_its_bus, unknown)),
    }
    faults = {
        "lost without notice": [job.number for job in unknown if not went_with_its_bus(job)],
        "lost, with both buses whole": [job.number for job in unfinished if not may_meet_the_erasure(job)],
        "typed twice": sorted({n for message in (taken, pasted, answers, pasted_answers) for n in _repeated(message)}),
        "misdirected": [*misdirected(pasted, False), *misdirected(pasted_answers, True)],
        "out of order": [pair for stream in streams.values() for pair in pairwise(stream) if pair[0] > pair[1]],
        "falsely called delivered": [job.number for job in claimed if job.number not in arrived],
    }
    return Verdict(counts, faults)


def _sightings(storm, pattern, kind):
    """(an agent's log, the sender that it was shown, a job's number), in the order of each log."""
    standins = (standin for host in storm.hosts.values() for standin in host.stage.all())
    texts = ((standin.log, event["text"]) for standin in standins for event in standin.events(kind))
    return [(log, name, int(number)) for log, text in texts for name, number in pattern.findall(text)]


def _notices(host, standin):
    """The full text of each notice that the mesh gave this agent, since one may list many failures."""
    ids = NOTICE.findall("\n".join(standin.prompts))
    return "\n".join((host.workspace / f"memory/handoff/{own}.md").read_text() for own in ids)


def _repeated(sightings):
    return [number for number, count in collections.Counter(n for _, _, n in sightings).items() if count > 1]
