"""What a person is told to do about a need."""

from mesh_core.work import needs
from mesh_core.work.plans.plan import Plan
from mesh_core.work.plans.step import FINAL
from mesh_core.work.plans.terms import Terms, TrustedCommands


def test_the_news_of_a_teams_end_names_the_team_to_merge_since_there_may_be_several():
    plan = Plan("p000000", TrustedCommands(team="fix"), Terms(is_merged=True))
    plan.apply({name: {"status": "completed"} for name in ("a", FINAL)}, {"ended": "2026-03-01T09:00:00.000Z"})
    plan.settle()

    [news] = needs.of_the_end(plan)

    assert news.fix.endswith("mesh-team merge fix")
