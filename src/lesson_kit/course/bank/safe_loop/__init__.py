"""Notebook 7: an agent is put through trials, in each of which a model does one untidy thing.

`trials` says what happens in each, `reading_job` plays the model in those about summaries, and
`harness` runs an agent that may never stop. They load the SDK, so they are imported late.
"""

from itertools import groupby
from typing import TYPE_CHECKING

from lesson_kit.core.errors import KitError
from lesson_kit.course.bank import Draw, exercise
from lesson_kit.course.bank.program import Program
from lesson_kit.course.bank.safe_loop.agents import SOLUTION, STARTER
from lesson_kit.course.question import Code, Question, Wrong

if TYPE_CHECKING:
    from lesson_kit.course.bank.safe_loop.trials import Outcome


@exercise(notebook=7)
def write_a_safe_loop(draw: Draw) -> Question:
    how = "The check runs your agent through the trials. It looks only at what your agent does."
    return Question(
        "Make `agent(client, task, tools, budget)` ready for a real model. `tools` is a dict of "
        "names and plain functions. When a request passes `budget` tokens, the agent compacts.\n\n"
        "It must **return the model's final answer, or raise an error**. After a failed tool, it "
        "goes on. After a bad reply or a bad summary, it may try again or raise. It may send at "
        "most 200 requests.",
        Program.of(SOLUTION, "agent", _judge, how),
        hint="Fix one group of trials at a time. Errors, results and size are all fixed where "
        "the tool is called. For summaries, look at `stop_reason` and at the text before you "
        "throw the history away.",
        solution="Every result becomes text of a limited length, and a failure is a result too. "
        "Only a reply that ends with `end_turn` can be an answer or a summary.",
        starter=STARTER,
    )


def _judge(agent: Code) -> str:
    from lesson_kit.course.bank.safe_loop.trials import MISTAKEN_IDEAS, run_trials

    outcomes = run_trials(agent)
    if failed := [one for one in outcomes if one.fault]:
        ideas = dict.fromkeys(MISTAKEN_IDEAS[one.trial.group] for one in failed)
        explain = failed[:1] if outcomes[0].fault else failed  # the rest would say the same
        raise Wrong(_report(outcomes, explain), *ideas)
    return _report(outcomes, explain=[])


def show_trials(agent: Code, group: str | None = None) -> None:
    """List the trials that `agent` passes and fails, and explain the failures in one group.

    What the agent prints is shown only for that group.

    >>> show_trials(lambda client, task, tools, budget: "Done!", "errors")
    Your agent passes **0 of 22** trials...
    **✗ An ordinary job.** ... Your agent returned `'Done!'` without sending a request...
    """
    from lesson_kit.course.bank.safe_loop.trials import MISTAKEN_IDEAS, run_trials
    from lesson_kit.course.study import GREEN, ORANGE, show

    if not callable(agent):
        raise KitError("Give the agent itself: its name, with no brackets after it.")
    if group is not None and group not in MISTAKEN_IDEAS:
        raise KitError(f"The groups of trials are {', '.join(MISTAKEN_IDEAS)}, not {group!r}.")
    outcomes = run_trials(agent, aloud=group)
    failed = [one for one in outcomes if one.fault]
    if group is None:
        show(_report(outcomes, explain=[]), ORANGE if failed else GREEN)
        return
    groups = list(MISTAKEN_IDEAS)
    earlier = [one for one in failed if one.trial.group in groups[: groups.index(group)]]
    explain = [one for one in failed if one.trial.group == group]
    # A fix can break what worked before, and then that is the thing to look at.
    if earlier and (outcomes[0].fault or not explain):
        explain = earlier[:1]
    show(_report(outcomes, explain), ORANGE if explain else GREEN)


def _report(outcomes: "list[Outcome]", explain: "list[Outcome]") -> str:
    passed = sum(not one.fault for one in outcomes)
    lines = [f"Your agent passes **{passed} of {len(outcomes)}** trials (simulated).\n"]
    for group, members in groupby(outcomes, lambda one: one.trial.group):
        marks = (f"{'✗' if fault else '✓'} {trial.name}" for trial, fault in members)
        unbroken = (mark.replace(" ", "\N{NO-BREAK SPACE}") for mark in marks)
        lines.append(f"- **{group}:** " + ", ".join(unbroken))
    for trial, fault in explain:
        heading = f"**✗ {trial.name.capitalize()}.**"
        lines.append(f"\n{heading} {trial.happens} {fault} *How often: {trial.how_often}*")
    return "\n".join(lines)
