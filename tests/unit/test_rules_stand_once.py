"""Rules that import-linter cannot hold, since they are about names and not imports."""

import ast
import re

from tests.support.processes import ROOT

MODES = {"none", "session", "linked", "user"}


def comparisons():
    """Yield each comparison, and each filter's keyword, in the source."""
    for package in ("config", "chat", "memory"):
        for path in (ROOT / package).rglob("*.py"):
            if "migrations" not in path.parts:
                for node in ast.walk(ast.parse(path.read_text())):
                    if isinstance(node, ast.Compare | ast.keyword | ast.MatchValue):
                        yield path.relative_to(ROOT).as_posix(), ast.unparse(node)


def test_only_the_scope_compares_memory_modes():
    def compares_modes(code):
        return "Mode." in code or ("mode" in code.split("(")[0] and any(f"'{mode}'" in code for mode in MODES))

    found = {path for path, code in comparisons() if compares_modes(code) or "__memory_mode" in code}
    assert found == {"memory/scope.py", "memory/models/agents.py"}  # the second only gives the field its default


def test_no_template_or_script_compares_memory_modes():
    files = [*(ROOT / "templates").rglob("*.html"), *(ROOT / "static/js").glob("*.js")]
    assert [path.name for path in files if "mode ==" in path.read_text() or "mode !=" in path.read_text()] == []


def test_only_providers_ask_which_provider_it_is():
    def names_a_provider(code):
        return any(f"'{name}'" in code for name in ("anthropic", "openai", "local"))

    found = {path for path, code in comparisons() if names_a_provider(code)}
    assert found == {"config/environment.py"}  # which keeps those names for the built-in providers


def test_no_pattern_repeats_a_group_possessively():
    """Python before 3.11.5, which Debian 12 has, matches those wrongly. An atomic group does the same and is right."""
    sources = [path for package in ("config", "chat", "memory") for path in (ROOT / package).rglob("*.py")]
    assert [path.name for path in sources if re.search(r"[^\\]\)([*+?]|\{+[\d,]+\}+)\+", path.read_text())] == []
