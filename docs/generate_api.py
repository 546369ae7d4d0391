"""Write docs/api.md from the numpydoc docstrings of the names in each module's `__all__`.

uv run python docs/generate_api.py
"""

import ast
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

API_PAGE = Path(__file__).with_name("api.md")
SOURCE_ROOT = API_PAGE.parents[1] / "core"
SECTION_PATTERN = re.compile(r"^([A-Z][\w ]+)\n-{3,}\n", re.MULTILINE)
LIST_SECTIONS = {"Parameters", "Attributes", "Returns", "Yields", "Raises"}
INTRODUCTION = """\
# Python API

Generated from the docstrings by `docs/generate_api.py`. [Scripting](reference/scripting.md) has
examples. Every name is reachable by its full path after `import lobula`. These are also exported by
`lobula` itself: {top_level_names}.
"""

Definition = ast.FunctionDef | ast.ClassDef


def list_public_definitions(module: ast.Module) -> list[Definition]:
    """Return the functions and classes that `module` defines and lists in `__all__`."""
    public_names = [
        name
        for node in module.body
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"
        for name in ast.literal_eval(node.value)
    ]
    return [
        node for node in module.body if isinstance(node, Definition) and node.name in public_names
    ]


def iter_public_modules() -> Iterator[tuple[str, list[Definition]]]:
    for path in sorted(SOURCE_ROOT.rglob("*.py")):
        if definitions := list_public_definitions(ast.parse(path.read_text(encoding="utf-8"))):
            yield ".".join(path.relative_to(SOURCE_ROOT).with_suffix("").parts), definitions


def format_list_section(body: str) -> str:
    """Convert numpydoc's `name : type` entries, each with an indented description, to a list."""
    items = []
    for entry in re.split(r"\n(?=\S)", body.strip()):
        heading, _, description = entry.partition("\n")
        name, _, type_text = heading.partition(" : ")
        label = f"`{name}` ({type_text})" if type_text else f"`{name}`"
        items.append(f"- {label}: {' '.join(description.split())}".removesuffix(": "))
    return "\n".join(items)


def format_docstring(docstring: str) -> str:
    summary, *sections = SECTION_PATTERN.split(docstring.replace("``", "`"))
    blocks = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        is_list = title in LIST_SECTIONS
        blocks += [
            f"**{title}**",
            format_list_section(body) if is_list else textwrap.dedent(body).strip(),
        ]
    return "\n\n".join(blocks)


def format_signature(node: Definition) -> str:
    """Return the name with its parameters and defaults, without annotations or `self`."""
    if isinstance(node, ast.ClassDef) or any(
        "property" in ast.unparse(decorator) for decorator in node.decorator_list
    ):
        return node.name
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return f"{node.name}({re.sub(r'^(self|cls)(, |$)', '', ast.unparse(node.args))})"


def iter_definition_blocks(node: Definition) -> Iterator[str]:
    yield f"### `{format_signature(node)}`"
    yield format_docstring(ast.get_docstring(node) or "")
    for member in node.body if isinstance(node, ast.ClassDef) else []:
        is_public = isinstance(member, ast.FunctionDef) and not member.name.startswith("_")
        if is_public and SECTION_PATTERN.search(docstring := ast.get_docstring(member) or ""):
            yield f"#### `{node.name}.{format_signature(member)}`"
            yield format_docstring(docstring)


def generate_page() -> str:
    stub = (SOURCE_ROOT / "lobula" / "__init__.pyi").read_text(encoding="utf-8")
    top_level_names = sorted(re.findall(r"^from \.\w\S* import (\w+)", stub, re.MULTILINE))
    blocks = [
        INTRODUCTION.format(top_level_names=", ".join(f"`{name}`" for name in top_level_names))
    ]
    for module_name, definitions in iter_public_modules():
        blocks.append(f"## `{module_name}`")
        for node in definitions:
            blocks += iter_definition_blocks(node)
    return "\n\n".join(block.strip() for block in blocks) + "\n"


if __name__ == "__main__":
    API_PAGE.write_text(generate_page(), encoding="utf-8")
