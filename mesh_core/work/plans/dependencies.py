"""The order that steps' dependencies put them in. Pure."""

from collections import defaultdict

from mesh_core.work.plans.step import Step


def dependents_of(steps: dict[str, Step]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for step in steps.values():
        for name in step.dependencies:
            found[name].append(step.id)
    return dict(found)


def waves(steps: dict[str, Step]) -> list[list[str]]:
    """The steps that can run side by side, wave after wave. Those in or behind a cycle are left out."""
    dependents, unmet = dependents_of(steps), {step.id: len(step.dependencies) for step in steps.values()}
    found, wave = [], [name for name, count in unmet.items() if not count]
    while wave:
        found.append(wave)
        wave = []
        for done in found[-1]:
            for name in dependents.get(done, ()):
                unmet[name] -= 1
                if not unmet[name]:
                    wave.append(name)
    return found
