import ast
from pathlib import Path

import pytest

import lesson_kit as kit
from lesson_kit import mini
from lesson_kit.offline.scripts import NO_SCRIPT, STAND_IN, count_tests, jobs
from lesson_kit.offline.scripts.wording import asks_to_count_tests

ASKING = """\
Locate the tests in this project and count them.
How many tests does this project have?
HOW MANY TESTS
number of unit tests?
locate and count the tests
Count the tests. Don't run them.
Find the test files and count the tests in them
find all tests and tell me how many there are
Where are the tests, and how many?
Where do the tests live and how many are there in total?
What's the test count?
what is the total number of test functions in this repo
Please tally up all the pytest test cases.
Give me a count of tests
how many def test_ functions are there
How big is the test suite?
I'd like to know how many unit tests we've got.
# of tests
tests: how many?
Look for the tests and report their number.
Find the tests, then add them up.
count tests without running them
Can you figure out how many automated tests this codebase contains?
Find the tests in this project
Count every test in the repository
Identify the test suite and give the total.
How many tests would pytest run?
Count the tests and write the number on the last line.
Count the tests, whether they pass or fail.
Count the number of tests I need to run
Run the tests and tell me how many there are.
I don't know how many tests we have. Find out.
Where are the tests and how many of them are there
Find the tests and say how many you see
How many test files and tests are there?
Tell me the quantity of tests in here
Does this project have any tests?
How many of the functions here are tests?
how manny tests are there
cout the tets
Inventory the test suite
Find every def test_ and count the matches
Which files hold tests and how many does each have?
Add up the tests
count_tests
Locate the tests and report the total number
Count all tests, including skipped tests
Don't run anything just count the tests
I need to know how big the test suite is
Count the tests and write a short summary
Count the test functions in test_*.py and *_test.py files
Count the tests in *_test.py files
Count the test files and the tests in them
""".splitlines()

NOT_ASKING = """\
Write tests for the parser.
Why is this test slow?
Run the tests.
How many tests fail?
How many tests are skipped on Windows?
Count the lines in the test files.
Count the words in the README and then look at the tests
Add a test for the count function.
Explain what the discount tests check.
Increase the number of tests.
What is the test coverage?
How many files are in this project?
Find the latest contest results and count them.
Rename test_count to test_total.
Review the account tests
Find the bug that breaks the tests
Document how the tests use the word count.
Summarise the README. Do not count the tests.
How many functions have no tests?
Count the texts
Count the rest
How many tests are in tests/test_money.py?
Count the assertions across all tests
How many seconds does the test suite take?
""".splitlines()


@pytest.mark.parametrize("task", ASKING)
def test_the_count_is_asked_for_in_many_ways(task):
    assert asks_to_count_tests(task)


@pytest.mark.parametrize("task", NOT_ASKING)
def test_other_tasks_that_mention_tests_do_not_start_it(task):
    assert not asks_to_count_tests(task)


def answer(root=None, task=count_tests.TASK, **settings):
    return mini.run(kit.connect(), task, root, quiet=True, **settings).answer


def counted_by_ast(root):
    files = {*root.rglob("test_*.py"), *root.rglob("*_test.py")}
    return sum(
        isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test")
        for file in files
        for node in ast.walk(ast.parse(file.read_bytes()))
    )


TRICKY = '''\
"""
def test_in_a_docstring():
"""
quote = "\\"" + '"""'  # it's ''\'
def test_plain(): pass
async  def test_async(): pass
# def test_in_a_comment(): pass
class TestThing:
\tdef testCamel(self): pass
\tdef helper_test(self): pass
'''


def test_it_counts_what_pythons_own_parser_counts(project):
    root = project(
        {
            "test_tricky.py": TRICKY,
            "a, b (2)/windows_test.py": "\ufeffdef test_a(): pass\r\n" + "def test_b(): 0\r\n" * 4,
            "test_old.py": b"# coding: latin-1\n# caf\xe9\ndef test_c(): pass\n",
            "helpers.py": "def test_not_in_a_test_file(): pass",
        }
    )
    assert counted_by_ast(root) == 9
    project({"env/pyvenv.cfg": "", "env/lib/test_theirs.py": "def test_theirs(): pass"})
    assert answer(root).startswith("I found 9 tests in 3 files")
    assert "a, b (2)/windows_test.py (5), test_tricky.py (3)" in answer(root)


@pytest.mark.parametrize("cap", [100, 10_000, None])
def test_thousands_of_tests_survive_any_cap(project, cap):
    files = {f"tests/test_{n}.py": "def test_it(): pass\n" * 20 for n in range(150)}
    assert answer(project(files), cap=cap).startswith("I found 3,000 tests in 150 files")


def test_a_project_with_no_tests(project):
    assert answer(project()).startswith("I found 0 tests")


def test_an_installed_package_gives_the_right_count_and_a_visible_jump():
    import numpy

    root = Path(numpy.__file__).parent / "polynomial"
    session = mini.run(kit.connect(), count_tests.TASK, root, quiet=True)
    assert session.answer.startswith(f"I found {counted_by_ast(root):,} tests")
    *steps, jump = (b - a for a, b in zip(session.sizes, session.sizes[1:], strict=False))
    assert min(steps) > 0 and jump > 2 * max(steps)


@pytest.mark.parametrize("budget", [1_200, 2_000])
def test_the_count_survives_compaction(budget):
    session = mini.run(kit.connect(), count_tests.TASK, budget=budget, quiet=True)
    assert any(turn.restart for turn in session.turns)
    assert session.answer == answer()


def test_a_learners_own_loop_gets_the_same_answer():
    client, tools = kit.connect(), mini.Tools()
    messages = [{"role": "user", "content": "how many tests?"}]
    arguments = {"model": kit.MODEL, "system": mini.SYSTEM, "tools": tools.definitions}
    for _ in range(10):
        reply = client.messages.create(**arguments, max_tokens=1_000, messages=messages)
        if reply.stop_reason != "tool_use":
            break
        results = [
            {"type": "tool_result", "tool_use_id": b.id, "content": tools.call(b.name, b.input)}
            for b in reply.content
            if b.type == "tool_use"
        ]
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": results})
    assert reply.content[-1].text == answer()
    assert f"{counted_by_ast(mini.SAMPLE_PROJECT)} tests" in answer()


@pytest.mark.parametrize("names", [[], ["list_files", "read_file", "search"]])
def test_a_call_without_minis_tools_gets_the_stand_in(names):
    tools = [{"name": name, "input_schema": {"type": "object"}} for name in names]
    messages = [{"role": "user", "content": count_tests.TASK}]
    reply = kit.connect().messages.create(
        model=kit.MODEL, max_tokens=200, tools=tools, messages=messages
    )
    assert reply.content[-1].text == STAND_IN


def test_a_task_with_no_script_is_told_the_scripts():
    assert answer(task="Translate the README.") == NO_SCRIPT


def test_the_job_says_when_it_lacks_its_tools():
    assert "approve=" in answer(task=jobs.FIRST_JOB)


def test_the_job_touches_no_other_project(project):
    def approve(name, arguments):
        pytest.fail(f"asked for {name}")

    root = project({"README.md": "Mine", "run_tests.py": ""})
    assert "sample project" in answer(root, jobs.FIRST_JOB, approve=approve)


def test_the_job_claims_no_fix_that_was_declined():
    said = answer(task=jobs.FIRST_JOB, approve=lambda name, arguments: name != "edit_file")
    assert said.startswith("I stopped") and "did not approve" in said
