"""Notebook 10: the progress label flood."""

from fractions import Fraction

from lesson_kit.course import bank
from lesson_kit.course.bank import Draw, exercise
from lesson_kit.course.question import (
    TIMES,
    Choice,
    Function,
    Mistake,
    Number,
    Question,
    Unit,
)

MEGABYTES = Unit("megabytes", ("megabyte", "mb"), Fraction(1, 100))
LAST_LABEL = "the last label is the total"


def labels_mb(events: int, chunk: int) -> Fraction:
    """The first `events` labels together, when each is one chunk longer than the last."""
    return Fraction(chunk * events * (events + 1), 2 * 10**6)


@exercise(notebook=10)
def all_the_labels(draw: Draw) -> Question:
    chunk, events = draw.number(2, 6), draw.number(12_000, 40_000, step=1_000)
    size, total = chunk * events, labels_mb(events, chunk)
    half = "Only the last label is that long. The average one is half of it."
    mistakes = [
        Mistake(LAST_LABEL, Fraction(size, 10**6), "That is only the last label. All were sent."),
        Mistake("every label is the size of the last", Fraction(size * events, 10**6), half),
    ]
    return Question(
        f"A model writes a command of {size:,} characters, {chunk} at a time. After each chunk the "
        "agent sends the whole command so far as a progress label. A character is one byte, and a "
        "megabyte is a million bytes.\n\nHow many megabytes are all the labels together?",
        Number(total, MEGABYTES, mistakes, within_percent=5),
        hint="How many labels are there, and how long is the average one?",
        solution=f"There are {size:,} ÷ {chunk} = {events:,} labels, and they average about "
        f"{size // 2:,} bytes. Together that is {MEGABYTES.show(total)}.",
    )


@exercise(notebook=10)
def what_was_waiting(draw: Draw) -> Question:
    events, seconds = draw.number(18_000, 26_000, step=1_000), draw.number(80, 140, step=10)
    speed = draw.number(2, 3)
    published, delivered = labels_mb(events, 3), speed * seconds
    taken = "That is all that was published. What the reader took has left the queue."
    died = "The process died midway, so the later labels were never made."
    both = "That is all the labels. Some were never made, and the reader took others."
    mistakes = [
        Mistake("all that is sent stays in memory", published, taken),
        Mistake("the stream ran to its end", labels_mb(40_000, 3) - delivered, died),
        Mistake("every label is waiting", labels_mb(40_000, 3), both),
        Mistake(LAST_LABEL, Fraction(3 * events, 10**6), "That is only the newest label."),
    ]
    return Question(
        f"A command arrives in 40,000 chunks of 3 characters, and each label is the whole command "
        f"so far. The process dies at chunk {events:,}, after {seconds} seconds. All that time the "
        f"reader has been taking {speed} MB a second.\n\nHow many megabytes are still waiting?",
        Number(published - delivered, MEGABYTES, mistakes, within_percent=5),
        hint="A queue holds what has gone in, minus what has come out.",
        solution=f"The first {events:,} labels make {MEGABYTES.show(published)}. The reader took "
        f"{speed} × {seconds} = {delivered}, which leaves {MEGABYTES.show(published - delivered)}.",
    )


@exercise(notebook=10)
def write_the_labels(draw: Draw) -> Question:
    def labels(chunks: list[str], most: int, every: int) -> list[str]:
        sent, tail = [], ""
        for number, chunk in enumerate(chunks, 1):
            tail = (tail + chunk)[-most:]
            if number % every == 0:
                sent.append(tail)
        return sent

    def keeping_the_start(chunks: list[str], most: int, every: int) -> list[str]:
        return [label[:most] for label in labels(chunks, 10**6, every)]

    most, every = draw.number(7, 9), draw.number(2, 3)
    chunks = ["cat", " > ", "not", "es.", "txt", " <<", "END"]
    cases = [(chunks, most, every), (chunks, 4, 1), ([], most, every)]
    mistakes = [
        Mistake(
            "sending less often bounds the size",
            lambda chunks, most, every: labels(chunks, 10**6, every),
            "Your labels still grow. Keep only the last `most` characters.",
        ),
        Mistake(
            "a short label bounds the queue",
            lambda chunks, most, every: labels(chunks, most, 1),
            "Your labels are short, but there is one for every chunk.",
        ),
        Mistake(
            "the label keeps the start",
            keeping_the_start,
            "A label that keeps the start soon stops changing. Keep the end.",
        ),
    ]
    return Question(
        "Write `labels(chunks, most, every)`. It returns a list of the labels to send. Each time "
        "that `every` more chunks have arrived, add one label. A label holds the last `most` "
        "characters of the text so far.\n\n"
        'So `labels(["a", "b", "c", "d", "e"], 3, 2)` is `["ab", "bcd"]`.',
        Function(labels, lambda: cases, mistakes),
        hint="`text[-most:]` is the end of a text, and `enumerate(chunks, 1)` counts from 1.",
        solution="Keeping only the end also limits the work done for each chunk.",
    )


@exercise(notebook=10)
def a_longer_command(draw: Draw) -> Question:
    longer = draw.number(3, 12)
    grows = "Sending less often makes the sum a hundred times smaller, but it still grows."
    mistakes = [
        Mistake(bank.SENT_ONCE, longer, "There are more labels, and each is longer too."),
        Mistake("sending less often bounds the size", 1, grows),
    ]
    return Question(
        "A colleague's only fix is to send the label on every hundredth chunk. It is still the "
        f"whole command so far. One day the model writes a command {longer} times as long as any "
        "before.\n\nHow many times larger is the total of its labels?",
        Number(longer**2, TIMES, mistakes, within_percent=5),
        hint="What happens to the number of labels, and what to the average one?",
        solution=f"There are {longer} times as many labels, each {longer} times as long on "
        f"average: {longer**2} times the bytes. Only a cap on the label's length stops this.",
    )


@exercise(notebook=10)
def trust_the_double(draw: Draw) -> Question:
    turns = draw.number(8, 30)
    mistakes = [
        Mistake(
            "the test double cannot be at fault",
            "Whether the viewer has a drawing bug",
            "The viewer is right with the real model. Only the script is different.",
        ),
        Mistake(
            "every loss is a context problem",
            "Whether the context window was full",
            "A full window gives an error or a short reply. It does not hide earlier ones.",
        ),
        Mistake(
            "scripted models cannot test real code",
            "Nothing, since only a real model can test an agent",
            "No real model will flood on request. Fix the script and keep it.",
        ),
    ]
    return Question(
        f"You test an agent with a scripted model that has {turns} replies to give. The agent's "
        "viewer shows only one, the last. With the real model it shows them all.\n\n"
        "What do you check first?",
        Choice("Whether the script gives every reply its own id", mistakes),
        hint="How does a viewer tell a new reply from an update to an old one?",
        solution="Many programs store replies by id. With one id, each reply replaces the last.",
    )
