"""The suite's two parts, which together hold every test once: `pytest --part=first` and `pytest --part=rest`.

Nearly all the time goes to tests that start processes on a scratch machine. The first part has the first such test of
each file, and every test that needs no machine.
"""

PARTS = ("first", "rest")


def split(tests):
    """The tests of each part, by its name."""
    parts, files_with_one = {name: [] for name in PARTS}, set()
    for test in tests:
        needs_a_machine = "machine" in test.fixturenames
        parts["rest" if needs_a_machine and test.path in files_with_one else "first"].append(test)
        if needs_a_machine:
            files_with_one.add(test.path)
    return parts
