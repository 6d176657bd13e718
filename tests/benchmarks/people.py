"""Importing a list of 2,000 people, twice."""

from tests.benchmarks.crowds import seconds_of

ROWS = 2000


def run(bench):
    staff = bench.server().start().administrator()
    rows = (f"pupil{n},pupil{n}@example.org,First,Last,Class {n % 70}" for n in range(ROWS))
    request = {"files": {"file": "\n".join(["username,email,first name,last name,class", *rows])}}
    request["data"] = {"create_groups": "true"}
    assert staff.tokens
    first, again = (seconds_of(lambda: staff.ask("POST", "/users/import", **request).raise_for_status()) for _ in "12")
    yield f"{ROWS:,} people in 70 groups: {first:.1f} s, and {again:.1f} s the second time"
