"""The script that locates and counts the tests of any Python project."""

import re

from lesson_kit.offline.reply import Reply, ToolCall
from lesson_kit.offline.scripts.conversation import Conversation

TASK = "Locate the tests in this project and count them."
TEST_FILES = ["test_*.py", "*_test.py"]
DEFINITION = r"^[ \t]*(async[ \t]+)?def[ \t]+test"

_HEADING = re.compile(r"([\d,]+) matching lines? in ([\d,]+ files?)(; skipped [^;]*)?")
_PLACE = re.compile(r"(?:; most in|,) (.+?) \(([\d,]+)\)(?=,|$)")


def work(conversation: Conversation) -> Reply:
    done = {step.tool: step for step in conversation.done}
    if "list_files" not in done:
        return Reply("I'll look at the layout first.", calls=[ToolCall("list_files", {})])
    if "search" not in done:
        search = {"pattern": DEFINITION, "globs": TEST_FILES, "code_only": True, "limit": 5}
        return Reply(
            thinking="pytest collects test_*.py and *_test.py. One search will total them all.",
            calls=[ToolCall("search", search)],
        )
    gist = done["search"].gist
    heading = _HEADING.match(gist)
    if heading is None:
        return Reply(f"I could not count the tests, because search gave no total: {gist}")
    tests, files, unread = heading.groups()
    places = _PLACE.findall(gist[heading.end() :])
    if places and "read_file" not in done:
        return Reply(
            "I'll read the file with the most, to see what they look like.",
            calls=[ToolCall("read_file", {"path": places[0][0]})],
        )
    answer = (
        f"I found {tests} test{'s' * (tests != '1')} in {files}, "
        f"counting `def test*` definitions in files named {' or '.join(TEST_FILES)}{unread or ''}."
    )
    if places:
        answer += f" Most are in {', '.join(f'{name} ({count})' for name, count in places)}."
    return Reply(answer)
