"""What needs a person. The HUD lists these, `next` goes to them, and notifications tell of them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from mesh_core.base import clock
from mesh_core.base.settings import NAME, Occasion
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.states import State
from mesh_core.mail import waiting
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.mail.message import Kind, Message
from mesh_core.mail.store import MessageStore
from mesh_core.work.plans import outcome_text
from mesh_core.work.plans.plan import Phase, Plan
from mesh_core.work.plans.step import FINAL, REPLAN, Step, StepStatus

_FAILURES_NAMED = 5
_LONGEST_NAME = 60


@dataclass(frozen=True)
class HoldWords:
    """How a person is told of a hold."""

    occasion: Occasion | None = None  # None if some other notice tells of it
    what: str = ""  # follows the agent's name
    fix: str = ""  # what to do in its window


HOLDS = {
    Hold.BLOCKED: HoldWords(Occasion.BLOCKED, "is blocked", "See to it"),
    Hold.DRAFT: HoldWords(Occasion.BLOCKED, "has a draft that holds up its mail", "Submit or clear the draft"),
    Hold.MANUAL: HoldWords(Occasion.BLOCKED, "has outside text in its input box", "Submit or clear it"),
    Hold.FOREIGN: HoldWords(Occasion.BLOCKED, "is outside the workspace", "Start it again inside the workspace"),
    Hold.UNKNOWN: HoldWords(Occasion.BLOCKED, "shows an unknown screen, which holds up its mail", "See to it"),
    Hold.LIMITED: HoldWords(
        Occasion.LIMITED, "is at a usage limit", "Give its work to another agent, or see when that ends"
    ),
    Hold.UNANSWERED: HoldWords(Occasion.UNANSWERED, "went idle without replying", "See what it said"),
    Hold.STOPPED: HoldWords(Occasion.UNANSWERED, "was interrupted, and has work left", "Tell it how to go on"),
}


@dataclass(frozen=True)
class Need:
    key: str  # stays the same for as long as its cause lasts
    detail: str  # one sentence, which may quote messages
    occasion: Occasion | None = None  # None if it is told in some other way, or not at all
    # For a notification. These two quote no message: they hold only names and the mesh's own words.
    headline: str = ""
    fix: str = ""
    since: float = 0.0  # by the epoch; 0 if that is unknown
    can_return: bool = True  # whether the same key, once it has passed, would be a new cause
    has_ended: bool = False  # it is news, and nothing waits
    # What it is about:
    agent: str = ""
    instance: str = ""
    is_in_pane: bool = False  # whether the agent's pane is where to see to it
    message: str = ""
    asks: str = ""  # what that message says, if it waits for the person's answer
    plan: str = ""
    step: str = ""
    remote: str = ""

    @property
    def quoting(self) -> str:
        """As `detail`, but without how to answer, for a screen that has a key for that."""
        asker = self.agent or (f"step {self.step}" if self.step else "somebody")
        return f"{asker} asks: {self.asks}" if self.asks else self.detail

    @property
    def order(self) -> tuple[bool, bool, float]:
        """What has waited longest comes first."""
        return self.has_ended, not self.since, self.since


@dataclass(frozen=True)
class Seen:
    """As much of an agent as matters here."""

    id: str
    instance: str
    state: State
    reason: str
    window: int | None
    since: float = 0.0


def of_agent(agent: Seen, mail: Iterable[Message]) -> list[Need]:
    """`mail` is the agent's open messages. A dialog or a usage limit is a need even if it has none."""
    needs: dict[str, Need] = {}
    for message in (message for message in mail if message.hold.needs_a_person):
        need = _of_hold(agent, message.hold, message.reason, message)
        needs.setdefault(need.key, need)
    if (hold := Hold.of(agent.state)).is_stalled:
        need = _of_hold(agent, hold, f"{agent.id} is {agent.state}: {agent.reason}")
        needs.setdefault(need.key, need)
    return list(needs.values())


def key_of(instance: str, hold: Hold) -> str:
    return f"{instance} {hold}"


def _of_hold(agent: Seen, hold: Hold, why: str, message: Message | None = None) -> Need:
    words = HOLDS.get(hold, HoldWords())
    where = "" if agent.window is None else f" in window {agent.window}"
    is_its_state = hold is Hold.of(agent.state)
    return Need(
        key=key_of(agent.instance, hold) + (f" {message.id}" if message and hold is Hold.UNANSWERED else ""),
        detail=f"{why},{where}" if where else why,
        occasion=words.occasion,
        headline=f"{agent.id} {words.what}" + (f" ({agent.reason})" if is_its_state and hold is Hold.BLOCKED else ""),
        fix=f"{words.fix}{where}.",
        since=clock.seconds(message.updated) if message and not is_its_state else agent.since,
        agent=agent.id,
        instance=agent.instance,
        is_in_pane=bool(where),
        message=message.id if message else "",
    )


def of_questions(mail: Iterable[Message]) -> list[Need]:
    """The requests that wait for the operator's answer."""
    asked = (message for message in mail if message.to_instance == OPERATOR and message.owed)
    return [
        Need(
            key=f"question {message.id}",
            detail=waiting.question(message),
            occasion=Occasion.QUESTION,
            headline=f"{plain_name(message.sender) or 'somebody'} waits for your answer",
            fix=f"Read it with agent-mesh show {message.id}, and answer with mesh-reply {message.id} '...'",
            since=clock.seconds(message.sent),
            can_return=False,
            agent=plain_name(message.sender),
            instance=message.from_instance,
            message=message.id,
            asks=message.summary,
        )
        for message in asked
        if not _is_a_plans(message) and not _is_read_and_from_outside(message)
    ]


def _is_a_plans(request: Message) -> bool:
    """If so, `of_plan` lists it."""
    return request.owner.startswith("plan ")


def _is_read_and_from_outside(request: Message) -> bool:
    """A program may never mean its request to be answered, so one from outside counts only until it is read."""
    return request.from_instance == OPERATOR and request.read


def plain_name(name: str) -> str:
    """Empty unless it is a name or a remote's address. A forged line may have any text in its place."""
    return name if all(map(NAME.fullmatch, name.split("@", 1))) else ""


def of_faults(unread: Iterable[Message], store: MessageStore) -> list[Need]:
    """The mesh's own notices to the operator, but for those about a plan or an open request, which are needs anyway."""
    needs = []
    for notice in (message for message in unread if message.origin.is_mesh and message.kind is Kind.NOTICE):
        about = store.find(notice.about)
        is_about_a_plan = notice.owner or notice.summary.startswith("Plan ")
        if is_about_a_plan or (about and about.awaits_reply):
            continue
        headline = f"message {about.id} did not get through" if about else "the mesh has reported a fault"
        fix, since = "Read about it with mesh-inbox.", clock.seconds(notice.sent)
        need = Need(f"fault {notice.id}", notice.summary, Occasion.FAULT, headline, fix, since)
        needs.append(replace(need, can_return=False, message=notice.id))
    return needs


def of_plan(plan: Plan, store: MessageStore) -> list[Need]:
    has_failures = plan.has_failures and REPLAN not in plan.steps and not plan.header.cancelled
    failed = plan.listed(StepStatus.FAILED)[:_FAILURES_NAMED] if has_failures else []
    running = plan.running_steps()
    needs = []
    if plan.lost_checks and plan.why_held:
        needs.append(_waits(plan, "held", f"plan {plan.id}: {plan.lost_checks}", "is held"))
    for audience, why in plan.header.waiting.items():
        needs.append(_waits(plan, f"for {audience}", why, "has a step that no agent can take"))
    needs += [_undecided(plan, step, store) for step in running if step.is_undecided]
    needs += [_failure(plan, step, f"step {step.id} failed: {step.problem}") for step in failed]
    if has_failures and (final := plan.steps.get(FINAL)):
        needs.append(_failure(plan, final, f"plan {plan.id}: {final.problem}"))
    return needs + [_step_for_the_operator(plan, step) for step in running if step.instance == OPERATOR]


def _title(plan: Plan) -> str:
    return f"plan {plan.label[:_LONGEST_NAME]}"


def _waits(plan: Plan, cause: str, detail: str, what: str) -> Need:
    headline, fix = f"{_title(plan)} {what}", f"See why with mesh-task status {plan.id}"
    return Need(f"{plan.owner} {cause}", detail, Occasion.PLAN, headline, fix, plan=plan.id)


def _undecided(plan: Plan, step: Step, store: MessageStore) -> Need:
    detail = f"step {step.id} waits, since {outcome_text.how_to_decide(plan, step)}"
    need = _waits(plan, f"{step.stage} {step.message_id}", detail, "has a step that waits for your decision")
    reply = store.find(step.reply)
    return replace(need, since=clock.seconds(reply.sent if reply else step.started), agent=step.assignee, step=step.id)


def _failure(plan: Plan, step: Step, detail: str) -> Need:
    since = clock.seconds(step.ended)
    return Need(f"{plan.owner} failed {step.id}", detail, since=since, has_ended=True, plan=plan.id, step=step.id)


def _step_for_the_operator(plan: Plan, step: Step) -> Need:
    show = f"agent-mesh show {step.message_id}"
    return Need(
        key=f"question {step.message_id}",
        detail=f"{step.action} is yours: {show}",
        occasion=None if step.claimed else Occasion.QUESTION,
        headline=f"{_title(plan)} has a step for you",
        fix=f"Read it with {show}",
        since=clock.seconds(step.started),
        can_return=False,
        message=step.message_id,
        asks=step.action,
        plan=plan.id,
        step=step.id,
    )


def of_limited_runs(plan: Plan) -> list[Need]:
    """The usage limits of headless agents. Those have no state between runs, so only a step shows one."""
    paused = plan.retrying_steps()
    limited = {step.assignee: step for step in paused if step.problem.startswith(f"{step.assignee} is limited: ")}
    return [
        replace(
            _waits(plan, f"limited {agent}", step.problem, f"waits, since {agent} is at a usage limit"),
            occasion=Occasion.LIMITED,
            can_return=False,  # the step is tried again from time to time
            agent=agent,
        )
        for agent, step in limited.items()
    ]


def of_unreadable_plan(plan_id: str, problem: str) -> Need:
    fix = f"See why with mesh-task status {plan_id}"
    return Need(f"plan {plan_id} unreadable", problem, Occasion.FAULT, f"plan {plan_id} has stopped", fix, plan=plan_id)


def of_the_end(plan: Plan) -> list[Need]:
    """The news that a plan has ended. There is none for a cancelled plan: whoever cancelled it knows."""
    if not plan.header.ended or not plan.is_at_rest or plan.header.cancelled:
        return []
    is_complete = plan.phase is Phase.COMPLETE
    done = outcome_text.progress(plan)
    fix = f"See it with mesh-task status {plan.id}"
    if is_complete and plan.terms.is_merged:
        team = plan.trusted.team
        fix = f"See its work with mesh-team diff --team {team}, and take it with mesh-team merge {team}"
    ending = Need(
        key=f"{plan.owner} ended {plan.header.ended}",
        detail=outcome_text.outcome(plan),
        occasion=Occasion.PLAN,
        headline=f"{_title(plan)} {'is complete' if is_complete else 'has failed'}: {done}",
        fix=fix,
        since=clock.seconds(plan.header.ended),
        can_return=False,
        has_ended=True,
        plan=plan.id,
    )
    return [ending]
