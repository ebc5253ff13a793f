"""The exercises of notebooks 9 and 10 take what is right, and refuse what is nearly right."""

import pytest

from lesson_kit.course import bank

STUDENTS = ["", "ada", "bo", "20270004"]


def key(name, student=""):
    return bank.find(name).question(student).key


def by_slicing(chunks, most, every):
    return ["".join(chunks[:end])[-most:] for end in range(every, len(chunks) + 1, every)]


def by_counting(chunks, most, every, first=1):
    sent, text = [], ""
    for number, chunk in enumerate(chunks, first):
        text += chunk
        if number % every == 0:
            sent.append(text[-most:])
    return sent


def whole_texts(chunks, every):
    return by_slicing(chunks, 10**6, every)


NEARLY_RIGHT = {
    "counts from 0": lambda c, most, every: by_counting(c, most, every, first=0),
    "keeps the start": lambda c, most, every: [t[:most] for t in whole_texts(c, every)],
    "ignores most": lambda c, most, every: whole_texts(c, every),
    "fixes most at 8": lambda c, most, every: by_slicing(c, 8, every),
    "fixes every at 2": lambda c, most, every: by_slicing(c, most, 2),
    "one character too many": lambda c, most, every: by_slicing(c, most + 1, every),
    "wraps round a short text": lambda c, most, every: [
        text[len(text) - most :] for text in whole_texts(c, every)
    ],
    "forgets the text once sent": lambda c, most, every: [
        "".join(c[end - every : end])[-most:] for end in range(every, len(c) + 1, every)
    ],
    "keeps chunks, not characters": lambda c, most, every: [
        "".join(c[:end][-most:]) for end in range(every, len(c) + 1, every)
    ],
    "adds a label for the rest": lambda c, most, every: [
        "".join(c[:end])[-most:] for end in range(every, len(c) + every, every)
    ],
    "prints instead": lambda c, most, every: print(by_slicing(c, most, every)),
}


@pytest.mark.parametrize("student", STUDENTS)
def test_labels_are_marked_rightly_both_ways(student):
    mark = key("write-the-labels", student).mark
    assert [mark(right).result for right in (by_slicing, by_counting)] == ["right", "right"]
    assert [name for name, code in NEARLY_RIGHT.items() if mark(code).result != "wrong"] == []


@pytest.mark.parametrize("student", STUDENTS)
def test_the_price_of_a_miss_is_right_to_the_cent_and_no_further(student):
    price = key("price-of-a-miss", student)
    cents = round(float(price.right), 2)
    answers = [cents, float(price.right), f"${cents:.2f}", cents + 0.01, cents - 0.01]
    assert [price.mark(one).result for one in answers] == ["right"] * 3 + ["wrong"] * 2


@pytest.mark.parametrize("name", ["what-the-result-added", "lines-are-not-requests"])
def test_a_count_from_a_log_must_be_exact(name):
    count = key(name)
    answers = [count.right, f"{count.right:,} tokens", f"+{count.right:,}", count.right + 1]
    assert [count.mark(one).result for one in answers] == ["right"] * 3 + ["wrong"]


def test_megabytes_may_be_typed_with_their_unit():
    total = key("all-the-labels")
    typed = f"{round(total.right)} MB"
    assert [total.mark(one).result for one in (typed, total.right * 1000)] == ["right", "wrong"]
