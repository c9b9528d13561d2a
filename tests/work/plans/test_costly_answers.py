"""The dispatcher reads a planner's answer in its round, so no answer may take long or crash it."""

import json

import pytest

from mesh_core.base.errors import MeshError
from mesh_core.work.plans import planfile, planner_answer, prompts
from tests.support.cost import quickly

STEPS = '[{"id": "a", "action": "Mend it"}]'
NEAR_IDS = [{"id": f"{'ab' * 30}{n}", "action": "x", "dependencies": [f"{'ab' * 29}ba{n}"]} for n in range(1000)]
REFUSED = {
    "unclosed fences": ("```py\n" * 100_000, "holds no steps"),
    "millions of fences": ("```\n" * 2_000_000, "code fences"),
    "spaces after a fence": ("```" + " " * 200_000 + "!", "holds no steps"),
    "a dotted key": ("steps = []\n" + "a.'b'. \"c\" ." * 20_000 + "d = 1", "with dots"),
    "many steps": ("[" + "{}," * 90_000 + "{}]", "limits.plan_steps"),
    "much TOML": ("steps = [" + "1," * 2_000_000 + "]", "300,000 characters"),
    "ids that are nearly right": (json.dumps(NEAR_IDS), "Did you mean"),
    "a run of accents": ('[{"action": "x", "id": "' + "\u0301\u0316" * 50_000 + '"}]', "1 to 64 characters"),
    "a huge number": ('[[steps]]\naction = "x"\nid = 0x' + "f" * 9000, "too large"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_costly_answer_is_refused_quickly_with_its_reason(name):
    answer, reason = REFUSED[name]
    with quickly(), pytest.raises(MeshError, match=reason):
        planfile.validate(planner_answer.parse(answer, 1000), [], lambda _: "", 1000)


@pytest.mark.parametrize(
    "answer",
    [
        "````py\n" * 100_000 + f"```json\n{STEPS}\n```\nSo [it] goes.",
        f'```\n[{{"id": "old", "action": "x"}}]\n```\n  ``` json \n{STEPS}\n```\n```\nno [steps]\n```',
        '````toml\n[[steps]]\nid = "a"\naction = """\n```\n"""\n````',
    ],
    ids=["after unclosed fences", "among other blocks", "around a shorter fence"],
)
def test_the_steps_are_those_of_the_last_closed_block_that_has_any(answer):
    with quickly():
        assert [step.id for step in planner_answer.parse(answer).steps] == ["a"]


@pytest.mark.parametrize(("inside", "around"), [(2, 3), (3, 4), (200_000, 200_001)])
def test_evidence_is_fenced_with_more_backticks_than_it_holds(inside, around):
    with quickly():
        assert prompts._fenced("`" * inside).split("\n") == ["`" * around, "`" * inside, "`" * around]
