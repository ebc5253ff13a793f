"""The script that locates and counts the tests of any Python project."""

import re

from lesson_kit.offline.reply import Reply, ToolCall
from lesson_kit.offline.scripts.conversation import Conversation

TASK = "Locate the tests in this project and count them."
TEST_FILES = ["test_*.py", "*_test.py"]
DEFINITION = r"^[ \t]*(async[ \t]+)?def[ \t]+test"

_TESTS = r"(?:(?:unit|py)?tests|testcases|test[ _-](?:cases?|functions?|methods?|def\w*)|unittest)"
_ANY_TESTS = r"(?:(?:unit|py)?tests?|testcases?)"
_HOW_MANY = r"(?:how many|count(?:ing)?|number of|no\.? of|# of|amount of|tally|total|enumerate)"
# Words that can stand between "count" and "tests" without becoming the thing counted.
_BETWEEN = (
    r"(?:(?!(?:lines?|words?|files?|bugs?|times|and|then|in|for|to|on|with)\b)[\w'’-]+ ){0,5}"
)
_SAME_THING = (
    r"(?: (?:them|those|these|'em|there|of them|it has|you f\w+|are there)\b| ?(?:[.,?!]|$))"
)
_ASKS = re.compile(
    rf"(?<!\w){_HOW_MANY}:? {_BETWEEN}(?:{_TESTS}\b|test\b(?! ?(?:files?|data|cover|fixt|runs?\b)))"
    rf"|\b{_ANY_TESTS}\b.*\b(?:{_HOW_MANY}|(?:their|the|a) number|add(?= them up)){_SAME_THING}"
    rf"|\b{_ANY_TESTS}[ -](?:count|total|tally)\b"
    rf"|\b(?:how (?:big|large) is|size of) {_BETWEEN}test ?suite"
    rf"|^\W*(?:please )?(?:locate|find|list|where are) {_BETWEEN}{_TESTS}"
    r"(?: (?:in|of|for) (?:this|the|my) \w+| here)?\W*$"
)
_OTHER_WORK = re.compile(
    r"(?:^|[.,;:!?] |\b(?:and|then|please|you|to) )"
    r"(?:fix|write|add(?! them up| up)|create|delete|remove|rename|refactor|implement|improve"
    r"|increase|reduce|double|convert|update|speed|run)\b"
    r"|\b(?:fail(?:s|ing|ed)?|pass(?:es|ing|ed)?|skipped|flaky|broken|slow(?:est)?|coverage)\b"
)
_NOT_WANTED = re.compile(r"\b(?:don['’]?t|do not|without|no need to|never) [^.,;]*")
_HEADING = re.compile(r"([\d,]+) matching lines in ([\d,]+) files(; [\d,]+ files were[^;]*)?")
_PLACE = re.compile(r"(?:; most in|,) (.+?) \(([\d,]+)\)(?=,|$)")


def is_asked(task: str) -> bool:
    words = _NOT_WANTED.sub("", " ".join(task[:2_000].casefold().split()))
    return bool(_ASKS.search(words)) and not _OTHER_WORK.search(words)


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
        f"I found {tests} test{'s' * (tests != '1')} in {files} file{'s' * (files != '1')}, "
        f"counting `def test…` definitions in files named {' or '.join(TEST_FILES)}{unread or ''}."
    )
    if places:
        answer += f" Most are in {', '.join(f'{name} ({count})' for name, count in places)}."
    return Reply(answer)
