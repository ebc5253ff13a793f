"""The scripted models. Each sees only the request, as a real model does."""

from typing import Any

from lesson_kit.offline.reply import Reply
from lesson_kit.offline.scripts import count_tests, jobs
from lesson_kit.offline.scripts.conversation import Conversation, has_minis_tools
from lesson_kit.offline.scripts.wording import asks_to_count_tests

STAND_IN = "This is a stand-in reply from the simulated API. No model read your request."
NO_SCRIPT = (
    "The simulated model has no script for that task. Its scripts are:\n"
    f"- count-tests, for any Python project: {count_tests.TASK}\n"
    f"- first-job, for the sample project: {jobs.FIRST_JOB}\n"
    f"- long-job, for the sample project: {jobs.LONG_JOB}\n"
    "Any other task needs a real model: kit.connect(live=True), or --live."
)


def respond(request: dict[str, Any]) -> Reply:
    """A script's next reply if the request has mini's tools, and otherwise a stand-in."""
    if not has_minis_tools(request):
        return Reply(STAND_IN)
    conversation = Conversation(request)
    if conversation.wants_summary:
        return Reply(conversation.summary())
    if not conversation.may_call_tools:
        return Reply(STAND_IN)
    if job := jobs.job_for(conversation.task):
        return jobs.work(job, conversation)
    if asks_to_count_tests(conversation.task):
        return count_tests.work(conversation)
    return Reply(NO_SCRIPT)
