"""Judges a run by the agents' own logs. The mesh's record only says what it claimed."""

import collections
import re
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

JOB = re.compile(r"from \w+\] job-(\d+)-")
MOST_UNCONFIRMED = 0.01


@dataclass(frozen=True)
class Verdict:
    counts: dict
    faults: dict  # each kind that must not happen, with its cases
    unconfirmed_share: float | None = None  # where there is a limit to it

    @property
    def passed(self):
        return not any(self.faults.values()) and (self.unconfirmed_share or 0) <= MOST_UNCONFIRMED

    def __str__(self):
        rows = [f"{name:28}{count}" for name, count in self.counts.items()]
        rows += [f"{name:28}{len(cases)} {cases[:5] or ''}" for name, cases in self.faults.items()]
        if self.unconfirmed_share is not None:
            rows.append(f"{'unconfirmed':28}{self.unconfirmed_share:.2%} (at most {MOST_UNCONFIRMED:.0%})")
        return "\n".join([*rows, "PASSED" if self.passed else "FAILED"])


def judge(storm, messages):
    mesh, jobs, standins = storm.mesh, storm.jobs, storm.mesh.stage.all()
    by_summary = {message.summary: message for message in messages}
    posted = {job.number: by_summary[job.summary] for job in jobs if job.summary in by_summary}
    notices = "\n".join(message["summary"] for message in mesh.json("inbox")["messages"] if message["from"] == "mesh")
    pasted, taken = _sightings(standins, "paste"), _sightings(standins, "prompt")
    arrived = {number for _, number in taken}

    def sender_knows(number):
        answer, message = storm.answers.get(number), posted.get(number)
        if not message:  # then its sender must have been killed, or refused
            return not answer or "error" in answer
        return message.id in notices or (answer and answer.get("status") in ("failed", "unconfirmed"))

    def is_misdirected(standin, number):
        accepted = datetime.fromisoformat(posted[number].accepted).timestamp()
        return storm.addresses[standin.log] != storm.sent_to[number] or storm.launched[standin.log] > accepted

    streams = collections.defaultdict(list)
    for standin, number in taken:
        streams[jobs[number].sender, standin.log].append(number)
    statuses = collections.Counter(str(message.status) for message in posted.values())
    orders = [event["orders"] for standin in standins for event in standin.events("order")]
    commands = storm.shell_log.read_text().split("\n") if storm.shell_log.exists() else []
    counts = {
        "messages": len(jobs),
        **storm.done,
        "busy spells": sum(bool(order.get("busy")) for order in orders),
        "dialogs opened": sum(bool(order.get("dialog")) for order in orders),
        "Enters to swallow": sum(order.get("swallow", 0) for order in orders),
        "killed before posting": len(jobs) - len(posted),
        "taken by their agent": len(arrived),
        "of those, as riders": sum(p.count(" | [and ") for standin in standins for p in standin.prompts),
        **{f"status {status}": count for status, count in sorted(statuses.items())},
    }
    faults = {
        "lost without notice": [n for n in range(len(jobs)) if n not in arrived and not sender_knows(n)],
        "typed twice": sorted(_repeated(pasted) | _repeated(taken)),
        "misdirected": [number for standin, number in pasted if is_misdirected(standin, number)]
        + [command for command in commands if "mesh" in command],
        "keys sent to dialogs": [key for standin in standins for key in standin.dialog_keys],
        "out of order": [pair for stream in streams.values() for pair in pairwise(stream) if pair[0] > pair[1]],
        "joined to other text": [p for standin in standins for p in standin.prompts if not _is_one_line_of_ours(p)],
        "falsely called delivered": [
            n for n, message in posted.items() if message.status in ("delivered", "completed") and n not in arrived
        ],
    }
    return Verdict(counts, faults, statuses["unconfirmed"] / len(jobs))


def _is_one_line_of_ours(prompt):
    return prompt.rfind("[mesh ") == 0 and prompt.count("[end]") == 1 and prompt.endswith(" [end]")


def _sightings(standins, kind):
    """Every job in each paste or prompt, in order: the first, and those that ride with it."""
    events = ((standin, event) for standin in standins for event in standin.events(kind))
    return [(standin, int(number)) for standin, event in events for number in JOB.findall(event["text"])]


def _repeated(sightings):
    return {number for number, count in collections.Counter(n for _, n in sightings).items() if count > 1}
