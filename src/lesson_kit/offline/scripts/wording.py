"""Whether a task asks for the tests to be counted, or only mentions them."""

import re

TESTS = r"\b(?:unit|py)?test(?:s|cases?|_\S*)?\b"
HOW_MANY = (
    r"(?<!\w)(?:how many|count(?:ing|ed)?|number|total|tally|quantity|quantify|amount|enumerate"
    r"|inventory|headcount|(?:no\.?|#) of|(?:add|sum|tot)(?: them)? up|how (?:big|large)|size of"
    r"|(?:have|there) (?:any|more than))(?!\w)"
)
# "Count the lines in the tests" and "the word count" are about something else.
OTHER_THING = (
    r"(?:line|word|text|character|token|bug|assert\w*|comment|todo|import|class|second|minute|time"
    r"|fixture|mock|error|warning|failure|folder|module|file)(?:e?s)?"
)
SOMETHING_ELSE = (
    rf"{HOW_MANY}(?: of| the| all| every| test| up)* {OTHER_THING}\b(?! and (?:the )?{TESTS})"
    rf"|\b{OTHER_THING} count\b|\bcount (?:function|method)\b"
)
ONLY_WHERE = (
    r"^\W*(?:please )?(?:locate|find|list|where are)(?: all| of| the| unit| my)* tests"
    r"(?: (?:in|of|for) (?:this|the|my) \w+| here)?\W*$"
)
OTHER_WORK = (
    r"(?:^|[.,;:!?] |\b(?:and|then|please|you) )(?:fix|write|add|create|delete|remove|rename"
    r"|refactor|implement|improve|increase|reduce|double|convert|update) (?!them up|up\b|down\b"
    r"|(?:the|your|a)(?: \w+)? (?:number|total|count|answer|result|summary)(?!\w| of| function))"
)
ONLY_SOME = (
    rf"{TESTS} (?:\w+ )?(?:fail|pass|skip|broke|cover |use )|\bno {TESTS}"
    r"|\bin \S*[^\W_](?<!_test)\.py"
    rf"|(?<!including )\b(?:failing|failed|passing|skipped|flaky|broken|slow) {TESTS}"
)
NOT_WANTED = r"\b(?:don['’]?t|do not|no need to|never) (?!know)(?:(?!just|only|but)[^.,;])*"


def _slips(word: str) -> set[str]:
    """The word with an inner letter left out, doubled or swapped with the next."""
    cuts = [(word[:at], word[at], word[at + 1 :]) for at in range(1, len(word) - 1)]
    return {
        slip
        for before, letter, after in cuts
        for slip in (before + letter * 2 + after, before + after[0] + letter + after[1:])
    } | {before + after for before, _, after in cuts if len(word) > 4}


_MEANT = {slip: word for word in ("tests", "count", "number", "many") for slip in _slips(word)}
_MEANT["count_tests"] = "count tests"


def asks_to_count_tests(task: str) -> bool:
    plain = " ".join(re.sub('[`*"]', "", task[:2_000]).casefold().split())
    words = re.sub(r"\w+", lambda word: _MEANT.get(word[0], word[0]), plain)
    words = re.sub(NOT_WANTED, "", words)
    if re.search(OTHER_WORK, words) or re.search(ONLY_SOME, words):
        return False
    counts = re.search(HOW_MANY, re.sub(SOMETHING_ELSE, "", words))
    return bool((counts and re.search(TESTS, words)) or re.search(ONLY_WHERE, words))
