"""Loads the recordings in tests/screens. `python -m tests.recordings` scores the catalog's rules on them."""

import json
import statistics
import time
from dataclasses import dataclass, fields
from pathlib import Path

import agent_mesh
from mesh_core.fleet.screen.cells import Screen
from mesh_core.fleet.screen.reading import read_screen

FOLDER = Path(__file__).parent / "screens"
TRANSITIONS = {spec.tool: spec.screen for spec in agent_mesh.AGENTS}


@dataclass(frozen=True)
class Recording:
    name: str
    runtime: str
    state: str
    screen: Screen
    pasted: str | None

    @property
    def rules(self):
        return TRANSITIONS[self.runtime]

    def read(self, **options):
        return read_screen(self.screen, self.rules, **options)


def load(name):
    data = json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))
    screen = Screen(**{field.name: data[field.name] for field in fields(Screen)})
    return Recording(name, data["runtime"], data["state"], screen, data.get("pasted"))


def recordings(pattern="*/*"):
    found = [load(f"{path.parent.name}/{path.stem}") for path in sorted(FOLDER.glob(f"{pattern}.json"))]
    assert found, f"no recording is named {pattern}"
    return found


def main():
    everything = recordings()
    pairs, seconds = [], []
    for recording in everything:
        started = time.perf_counter()
        reading = recording.read()
        seconds.append(time.perf_counter() - started)
        pairs.append((recording.state, reading.state))
        if reading.state != recording.state:
            print(f"{recording.name}: {reading.state} ({reading.reason})")
    idle = [read for label, read in pairs if label == "idle"]
    unsafe = [read for label, read in pairs if label != "idle"]
    print(f"falsely idle    {unsafe.count('idle')} of {len(unsafe)}")
    print(f"idle recognised {idle.count('idle')} of {len(idle)}")
    print(f"exact state     {sum(label == read for label, read in pairs)} of {len(pairs)}")
    print(f"median time     {statistics.median(seconds) * 1000:.2f} ms")


if __name__ == "__main__":
    main()
