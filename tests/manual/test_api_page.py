"""docs/api.md is current, and lists names that are documented and reachable."""

import ast
import subprocess
import sys

from docs.generate_api import API_PAGE, generate_page, iter_public_modules

PUBLIC_DEFINITIONS = {
    f"{module}.{node.name}": node for module, nodes in iter_public_modules() for node in nodes
}


def test_page_matches_the_docstrings():
    message = "Run `uv run python docs/generate_api.py`."
    assert API_PAGE.read_text(encoding="utf-8") == generate_page(), message


def test_every_public_name_has_a_docstring():
    assert [name for name, node in PUBLIC_DEFINITIONS.items() if not ast.get_docstring(node)] == []


def test_every_public_name_is_reachable_after_importing_only_lobula():
    # PyTorch is not installed for the tests.
    names = [name for name in PUBLIC_DEFINITIONS if "torch" not in name]
    script = "\n".join(["import lobula", *names])
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
