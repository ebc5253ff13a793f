"""The scripts for two jobs on the sample project. Each goes on only when it has seen its facts."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from lesson_kit.core.content import Json
from lesson_kit.offline.scripts.conversation import Conversation, Result, stop

ZONES = ("local", "regional", "national", "remote", "island")
LAST_LINE = 5_000  # no file of the sample project is longer


class Fact(NamedTuple):
    name: str
    path: str
    pattern: str  # finds it in a result, wherever that puts line numbers or file names
    needle: str  # finds it with a search tool, whether or not that takes regular expressions


TITLE = Fact("the sample project's name", "README.md", r"(?:# |-m )parcelpost\b", "parcelpost")
DISTRICT = Fact("the test's postcode", "tests/test_quotes.py", r'NATIONAL = "+(\w+) ', "NATIONAL =")
PRICES = Fact("the prices", "data/tariff.csv", r"standard,2000((?:,\d+){5})", "standard,2000,")
RULE = Fact("the rule for bands", "docs/pricing.md", "include their upper limit", "Bands are")
WRONG, RIGHT = "(grams // step + 1) * step", "(grams + step - 1) // step * step"
FAULT = Fact("how weights are rounded", "parcelpost/weights.py", re.escape(WRONG), "grams //")
UNRELEASED, FAILURE, VERDICT = "## Unreleased", r"(\d+) != (\d+)", r"\d+ passed, (\d+) failed"
NO_PYTHON = "not found|not recognized|No such file"
OVERCHARGED = r"\d+ of [\d,]+ shipments were overcharged, by \S*\d"

CHANGE = "A parcel on the limit of a weight band is no longer charged for the next one."
AUDIT = '''\
"""Compare what each shipment was charged with what it costs now."""

from pathlib import Path

from parcelpost import Parcel, money, quote, shipments

excess = [
    row.charged - quote(Parcel(row.grams, (1, 1, 1)), row.district, row.service).base
    for file in sorted(Path("data").glob("shipments_q*.csv"))
    for row in shipments.read(file)
]
wrong = [cents for cents in excess if cents]
print(f"{len(wrong)} of {len(excess):,} shipments were overcharged, by {money.show(sum(wrong))}")
'''


def zone_of(district: str) -> Fact:
    pattern = rf'"{district}"+: ([1-5])'
    return Fact(f"the zone of {district}", "parcelpost/districts.py", pattern, f'"{district}"')


def facts(chat: Conversation) -> list[str]:
    """What a summary has to keep."""
    districts = {name for one in chat.results for name in re.findall(DISTRICT.pattern, one.text)}
    in_files = [TITLE, DISTRICT, PRICES, RULE, FAULT, *map(zone_of, sorted(districts))]
    in_output = [UNRELEASED, FAILURE, VERDICT, NO_PYTHON, OVERCHARGED]
    return [fact.pattern for fact in in_files] + in_output


class Job:
    def __init__(self, chat: Conversation, *, sparing: bool) -> None:
        self.chat, self.sparing, self.python = chat, sparing, "python"
        self.can_read = chat.offers("read_file", "path")
        self.can_search = chat.offers("search", "pattern")
        self.has_ranges = any(chat.offers("read_file", end) for end in ("start_line", "end_line"))

    def fix(self) -> str:
        """Find the fault, fix it and run the tests again. Returns the answer."""
        chat = self.chat
        if not (chat.offers("edit_file", "path", "old", "new") and chat.offers("run_command")):
            chat.give_up(
                "this job needs the tools edit_file(path, old, new) and run_command(command). "
                "mini has them when it is given approve=, or --allow-changes.",
                stand_in=True,
            )
        if chat.offers("list_files"):
            chat.call("list_files", "I'll start with the project's layout.")
        self.find(TITLE, self.read(TITLE.path))  # nothing is run or edited in any other project
        before = self.run_tests("Now to see which test fails.")
        if before[1] == "0":
            stop(f"no test fails ({before[0]}). Start from a fresh copy of the sample project.")
        if not (failure := re.search(FAILURE, before.string)):
            stop("I could not see why the test fails in the output of run_tests.py.")
        place = self.diagnose(*failure.groups())

        changelog = self.read("CHANGELOG.md", lines=6)
        says = "A band includes its upper limit, so an exact multiple must stay where it is."
        edit = {"old": f"    return {WRONG}\n", "new": f"    return {RIGHT}\n"}
        if chat.call("edit_file", says, path=FAULT.path, **edit).failed:
            stop(f"my edit to {FAULT.path} failed or was not approved. The test still fails.")
        if any(UNRELEASED in result.text for result in changelog):
            says, old = "The README asks for a line in the changelog.", f"{UNRELEASED}\n\n"
            chat.call("edit_file", says, path="CHANGELOG.md", old=old, new=f"{old}- {CHANGE}\n")
        after = self.run_tests()
        if after[1] != "0":
            stop(f"the tests still fail after my edit: {after[0]}. I saw that {place}.")
        return (
            f"{place}, so the zone was right. `round_up` in {FAULT.path} moved a weight that was "
            "exactly on a band's limit into the next band. I fixed it, and the tests went from "
            f"{before[0]} to {after[0]}."
        )

    def diagnose(self, got: str, expected: str) -> str:
        """Check the zone, the price list and the rounding. Returns what it saw of the zone."""
        read, skim, search, find = self.read, self.skim, self.search, self.find
        district = find(DISTRICT, read(DISTRICT.path, lines=45))
        thinking = (
            f"The test expects {expected} cents and gets {got}. A base price depends on the "
            "service, the zone and the weight band, so one of those is off, or the price list is."
        )
        read("parcelpost/quotes.py", thinking=thinking)
        read("parcelpost/postcodes.py", "The zone is the first suspect.")
        fact = zone_of(district)
        says = f"That is a long table. I'll look for every row that names {district}."
        zone = int(find(fact, skim(fact.path, 12) + search(fact.needle, "parcelpost", says)))
        place = f"{district} is in zone {zone}, {ZONES[zone - 1]}"
        if not self.can_search:
            read("parcelpost/zones.py")

        thinking = f"{place}. The next suspect is the price list, with a column for each zone."
        read("parcelpost/tariff.py", thinking=thinking)
        row = find(PRICES, skim(PRICES.path, 5) + search("^standard,2[05]00,", PRICES.path))
        if not self.can_search:
            read("docs/data.md")
        thinking = (
            f"The price list has {row.split(',')[zone]} for 2,000 g, and the quote was {got}. The "
            "parcel may have been put one band too high, unless the rules say that it should be."
        )
        find(RULE, read(RULE.path, "I'll check which band 2,000 g belongs in.", thinking))
        says = "Real orders will show whether customers were charged this way too."
        if not (self.sparing and search(",standard,2000,", "data/shipments_q1.csv", says)):
            skim("data/shipments_q1.csv", 20, says)

        find(FAULT, read(FAULT.path))
        thinking = (
            "round_up adds a step even when the weight is already a multiple of it. Before I "
            "change it I should know whether anything else relies on that."
        )
        if not search(r"round_up\(", ".", thinking=thinking):
            read("tests/test_weights.py", thinking=thinking)
        return place

    def audit(self) -> str:
        read, skim = self.read, self.skim
        read("docs/data.md", "The tests pass. Next is the audit.")
        skim("data/shipments_q2.csv", 5)
        skim("data/shipments_q3.csv", 5)
        read("parcelpost/shipments.py")
        skim("data/shipments_q4.csv", 5)
        skim("parcelpost/districts.py", 12, "Each shipment's price depends on its district's zone.")
        thinking = (
            "Only weights that are an exact multiple of 500 g were affected. There are too many "
            "rows to add up by eye, so a script should reprice them all."
        )
        self.search(r",\d*[05]00,\d+$", "data", thinking=thinking)
        for name in ("money", "parcels", "__init__"):
            read(f"parcelpost/{name}.py")
        says = "This script reprices every shipment with the fixed code."
        if "new file" in self.chat.tools["edit_file"].get("description", ""):
            self.chat.call("edit_file", says, path="audit.py", old="", new=AUDIT)
            result = self.chat.call("run_command", command=f"{self.python} audit.py")
        else:  # a plain edit_file cannot make a file, so the program goes on the command line
            program = repr(AUDIT.replace('"', "'"))[1:-1].replace("'", "\\'")
            command = f"{self.python} -c \"exec('{program}')\""
            result = self.chat.call("run_command", says, command=command)
        if not (found := re.search(OVERCHARGED, result.text)):
            stop("I could not see the audit's result. The failing test is fixed.")
        return f"I repriced last year's orders: {found[0]} in all."

    def run_tests(self, says: str = "") -> re.Match[str]:
        output = self.chat.call("run_command", says, command=f"{self.python} run_tests.py").text
        if verdict := re.search(VERDICT, output):
            return verdict
        if self.python == "python" and re.search(NO_PYTHON, output):
            self.python = "python3"
            return self.run_tests("There is no python here, so I'll try python3.")
        stop("I could not see the last line of run_tests.py, which says how many tests passed.")

    # Each way of looking gives its result in a list, which is empty if the tool is not offered.

    def read(self, path: str, says: str = "", thinking: str = "", lines: int = 0) -> list[Result]:
        """A whole file, or its first `lines` if the script was told to read little."""
        if not self.can_read:
            return []
        part = {"start_line": 1, "end_line": lines} if lines and self.sparing else {}
        return [self.chat.call("read_file", says, thinking, path=path, **part)]

    def skim(self, path: str, lines: int, says: str = "") -> list[Result]:
        """A large file. Told to read little, the script reads its first lines or none."""
        if self.sparing and not self.chat.offers("read_file", "end_line"):
            return []
        return self.read(path, says, lines=lines)

    def search(self, pattern: str, path: str, says: str = "", thinking: str = "") -> list[Result]:
        if not self.can_search:
            return []
        return [self.chat.call("search", says, thinking, pattern=pattern, path=path)]

    def find(self, fact: Fact, seen: list[Result]) -> str:
        """The fact's value, from what was just seen or else from looking again."""
        for result in chain(seen, self._look_again(fact, seen)):
            if found := re.search(fact.pattern, result.text):
                return found[found.lastindex or 0]
        if fact is TITLE:
            unseen = f"I could not see {fact.name} in {fact.path}."
            self.chat.give_up(f"{unseen} I can work on no other project.", stand_in=True)
        tried = "I found it neither by search nor in a range of lines"
        if not (self.can_search or self.has_ranges):
            tried = "I have no way to search or to read a range of lines"
        self.chat.give_up(
            f"I could not see {fact.name} in {fact.path}. It may have been cut from the "
            f"result, and {tried}. The test still fails."
        )

    def _look_again(self, fact: Fact, seen: list[Result]) -> Iterator[Result]:
        says = f"I cannot see {fact.name} in that result, so I'll look again."
        yield from self.search(fact.needle, fact.path, says)
        if not self.can_read:
            return
        whole = self.read(fact.path, says)[0] if self.sparing else seen[0]
        yield whole
        if not self.has_ranges:
            return
        # The cut result shows how much one result can hold. An error message does not.
        room = 5_000 if whole.failed or whole.characters < 200 else whole.characters
        both_ends = self.chat.offers("read_file", "start_line", "end_line")
        # First long pages, after the start that most cuts keep; then short ones, from line 1.
        for first, lines in [(room // 22, room // 22), (1, room // 100)]:
            # Pages overlap by a line, in case the tool counts from 0 or leaves out the last one.
            for start in range(first, LAST_LINE, lines):
                part: Json = {"start_line": start, "end_line": start + lines}
                yield (page := self.chat.call("read_file", says, path=fact.path, **part))
                says, past_the_end = "", page.failed or page.characters < 5 * lines
                cut_as_well = both_ends and page.characters == whole.characters
                if past_the_end or cut_as_well:
                    break
