"""Whether a task asks for the tests to be counted, or only mentions them."""

import re

TESTS = r"\b(?:unit|py)?test(?:s|cases?|_\S*)?\b"
# In "count the test files", it is not tests that are counted.
COUNTED_TESTS = rf"{TESTS}(?![ -](?:files?|folders?|modules?|data|fixtures?|runs|failures?)\b)"
HOW_MANY = (
    r"(?<!\w)(?:how many|(?<!word )(?<!line )count(?:ing|ed)?|tally|total|enumerate|add(?= them up)"
    r"|headcount|tot up|(?:number|no\.?|#|amount|quantity) of"
    r"|(?:their|the|a) number|(?:have|there) any)"
)
# "Count all the unit tests", but not "count the lines in the tests".
NO_ADJECTIVE = "then|that|which|in|for|to|on|with|without|has|have|are|do|lines|words"
ADJECTIVES = rf"(?:(?!(?:{NO_ADJECTIVE})\b)[\w'’-]+ ){{0,6}}"
# "Find the tests and count them", but not "and count the bugs".
NO_NOUN = r"them|those|these|'em|all|up|there|of th\w+|it|you|we|are|is|do|did|for|per|exist"
THE_SAME = rf"(?: (?:{NO_NOUN})\b| ?[^\w ]|$)"

ASKING = [
    rf"{HOW_MANY}:? {ADJECTIVES}{COUNTED_TESTS}",
    rf"{TESTS}.*{HOW_MANY}{THE_SAME}",
    rf"{TESTS}[ -](?:count|total|tally)\b",
    rf"\b(?:how (?:big|large) is|size of) {ADJECTIVES}test ?suite",
    r"^\W*(?:please )?(?:locate|find|list|where are)(?: all| of| the| unit| my)* tests"
    r"(?: (?:in|of|for) (?:this|the|my) \w+| here)?\W*$",
]
OTHER_WORK = [
    r"(?:^|[.,;:!?] |\b(?:and|then|please|you) )(?:fix|write|add|create|delete|remove|rename"
    r"|refactor|implement|improve|increase|reduce|double|convert|update) "
    r"(?!them up|up\b|down\b|(?:the|your) (?:number|total|count|answer|result)\W(?!of))",
    rf"{TESTS} (?:\w+ )?(?:fail|pass|skip|broke)",
    rf"\b(?:failing|failed|passing|skipped|flaky|broken|slow) {TESTS}",
]
NOT_WANTED = r"\b(?:don['’]?t|do not|no need to|never) (?!know)[^.,;]*"


def asks_to_count_tests(task: str) -> bool:
    words = re.sub(NOT_WANTED, "", " ".join(re.sub('[`*"]', "", task[:2_000]).casefold().split()))
    return _any_in(ASKING, words) and not _any_in(OTHER_WORK, words)


def _any_in(patterns: list[str], words: str) -> bool:
    return any(re.search(pattern, words) for pattern in patterns)
