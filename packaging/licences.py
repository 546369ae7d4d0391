"""Attribution of each collected file to a package, the GPL check, and the licence notices."""

import json
import os
import re
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

from contents import Entry, get_qt_module
from product import HERE, VERSION

from lobula_resources import FONTS, ICONS

# Texts that a package's wheel leaves out, named after the package.
_TEXTS_DIRECTORY = HERE / "licences"
_LICENCE_FILE = re.compile(r"licen[cs]e|copying|copyright|notice", re.I)
_GPL = re.compile(r"\bA?GPL|GNU (Affero )?General Public", re.I)
_PERMITTED = re.compile(
    r"\b(BSD|0BSD|MIT|Apache|PSF|Python|MPL|Zlib|bzip2|ISC|HPND|CC0|LGPL|blessing)"
    r"|MicrosoftVisualCpp",
    re.I,
)
# These are GPL as build tools. What they put into a program has other terms.
_SHIPPED_PARTS = {
    "pyinstaller": "the launcher, under its exception for any program; hooks under Apache-2.0",
    "pyinstaller-hooks-contrib": "run-time hooks, under Apache-2.0",
}
# The wheel offers LGPL as a whole, but many of its modules are GPL only. These are not.
_LGPL_QT = {
    *("Core", "Gui", "Widgets", "DBus", "XcbQpa", "WaylandClient", "WlShellIntegration"),
    *("OpenGL", "OpenGLWidgets", "Svg", "Test", "Network", "PrintSupport", "Xml"),
}
# By package name prefix. Debian's copyright files also list the terms of unshipped tools.
_DEBIAN_LICENCES = {
    "libbz2": "bzip2-1.0.6",
    "libexpat": "MIT",
    "libffi": "MIT",
    "liblzma": "0BSD or public domain",
    "libsqlite3": "blessing (public domain)",
    "libssl3": "Apache-2.0",
    "libxcb-": "MIT",
    "zlib1g": "Zlib",
}
# Wheels with a permissive licence of their own have carried each of these.
_GPL_LIBRARY = re.compile(
    r"(lib)?(readline|history|gdbm|avcodec|avformat|postproc|x26[45]|fftw|gsl|glpk|poppler"
    r"|imagequant|jbig|lzo|mupdf|umfpack|cholmod)[^/]*\.(so|dll|dylib)",
    re.I,
)


@dataclass(frozen=True)
class Component:
    name: str
    version: str
    licence: str
    texts: tuple[Path, ...]


class LicenceError(Exception):
    pass


def collect_components(entries: Iterable[Entry]) -> list[Component]:
    """Return the components that own `entries`; raise `LicenceError` unless all are permitted."""
    components, errors = set(), []
    for name, source, kind in entries:
        if kind == "SYMLINK" or source in (None, "-"):  # The second is a namespace package.
            continue
        if is_gpl_library(name) and kind in ("BINARY", "EXTENSION"):
            errors.append(f"{name} is a GPL library")
        elif component := _find_component(Path(source)):
            components.add(component)
        else:
            errors.append(f"{source} belongs to no known package")
    third_party = sorted(
        (item for item in components if item.name != "lobula"), key=lambda c: c.name.lower()
    )
    for item in third_party:
        if not is_permitted(item.licence):
            errors.append(f"{item.name} has the licence {item.licence!r}")
        if not item.texts:
            errors.append(f"{item.name} has no licence text: add one to {_TEXTS_DIRECTORY}")
    if errors:
        raise LicenceError("These cannot be shipped:\n" + "\n".join(errors))
    return third_party


def is_gpl_library(name: str) -> bool:
    name = name.replace("\\", "/")
    module = get_qt_module(name)
    return module not in _LGPL_QT if module else bool(_GPL_LIBRARY.match(name.split("/")[-1]))


def is_permitted(licence: str) -> bool:
    """Return whether any alternative in `licence` is a known licence without GPL terms."""
    alternatives = [licence] if " AND " in licence else licence.split(" OR ")
    return any(
        _PERMITTED.search(alternative) and not _GPL.search(alternative)
        for alternative in alternatives
    )


def format_notices(components: list[Component]) -> str:
    listing = "\n".join(
        f"{component.name} {component.version}: {component.licence}" for component in components
    )
    sections = [
        (
            f"Lobula {VERSION}: credits and third-party licences",
            _read_text(_TEXTS_DIRECTORY / "preface.txt"),
        ),
        ("Data and methods behind the bundled models", "\n\n".join(_iter_model_credits())),
        ("BUS-BRA's licence", _read_text(_TEXTS_DIRECTORY / "BUS-BRA.txt")),
        ("DINOv2's licence", _read_text(_TEXTS_DIRECTORY / "DINOv2.txt")),
        ("Lucide icons", _read_text(ICONS / "LICENSE.txt")),
        ("Inter typeface", _read_text(FONTS / "LICENSE.txt")),
        ("Software", listing),
        *(
            (
                f"{component.name} {component.version}",
                "\n\n".join(dict.fromkeys(map(_read_text, component.texts))),
            )
            for component in components
        ),
    ]
    return "\n\n".join(f"{'=' * 79}\n{title}\n{'=' * 79}\n\n{text}\n" for title, text in sections)


def _iter_model_credits() -> Iterator[str]:
    from lobula.models.archive import MODEL_SUFFIX, load_model
    from lobula_resources import MODELS

    for path in sorted(MODELS.glob(f"*{MODEL_SUFFIX}")):
        card = load_model(path).card
        if not card.credit:
            raise LicenceError(f"The card of {path.name} credits nobody.")
        yield "\n  ".join([card.title, *card.credit])


def _find_component(source: Path) -> Component | None:
    if packaged := _index_package_files().get(_normalise_path(source)):
        return packaged
    is_in_python_prefix = source.resolve().is_relative_to(Path(sys.base_prefix).resolve())
    if is_in_python_prefix and "site-packages" not in source.parts:
        return _get_python_component()
    return _find_debian_component(source) if sys.platform == "linux" else None


@cache
def _index_package_files() -> dict[str, Component]:
    components_by_file = {}
    for record in Path(sys.base_prefix, "conda-meta").glob("*.json"):
        package = json.loads(record.read_text("utf-8"))
        files = sorted(Path(package["extracted_package_dir"], "info", "licenses").rglob("*"))
        text_files = (
            path for path in files if path.is_file() and path.suffix not in (".RTF", ".DOCX")
        )
        texts = (*text_files, *_TEXTS_DIRECTORY.glob(f"{package['name']}.txt"))
        component = Component(package["name"], package["version"], package["license"], texts)
        components_by_file |= {
            _normalise_path(Path(sys.base_prefix, name)): component for name in package["files"]
        }
    for package in metadata.distributions():
        files = [Path(package.locate_file(file)) for file in package.files or ()]
        texts = [f for f in files if _LICENCE_FILE.search(f.name) and "py" not in f.suffix]
        texts += _TEXTS_DIRECTORY.glob(re.sub(r"[_.]", "-", package.name).lower() + ".txt")
        licence = _SHIPPED_PARTS.get(package.name) or get_licence(package)
        component = Component(package.name, package.version, licence, tuple(texts))
        components_by_file |= dict.fromkeys(map(_normalise_path, files), component)
    return components_by_file


def get_licence(package: metadata.Distribution) -> str:
    fields = package.metadata
    classifiers = fields.get_all("Classifier", [])
    classifier_licences = [
        classifier.split(" :: ")[-1]
        for classifier in classifiers
        if classifier.startswith("License ::")
    ]
    # The License field often holds whole texts, including those of vendored libraries.
    first_line = fields.get("License", "").strip().partition("\n")[0]
    return fields.get("License-Expression") or " AND ".join(classifier_licences) or first_line


@cache
def _get_python_component() -> Component:
    directories = (Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix))
    texts = tuple(path for directory in directories for path in directory.glob("LICENSE*.txt"))
    return Component("Python", sys.version.split()[0], "PSF-2.0", texts)


def _find_debian_component(source: Path) -> Component | None:
    def query_dpkg(*arguments: str) -> str:
        return subprocess.run(["dpkg-query", *arguments], capture_output=True, text=True).stdout

    name = query_dpkg("--search", f"*/{source.parent.name}/{source.name}").partition(":")[0]
    licence = next(
        (terms for prefix, terms in _DEBIAN_LICENCES.items() if name.startswith(prefix)), None
    )
    if licence is None:
        return None
    version = query_dpkg("--show", "--showformat=${Version} ", name).split()[0]
    return Component(name, version, licence, (Path("/usr/share/doc", name, "copyright"),))


def _normalise_path(path: Path) -> str:
    return os.path.normcase(os.path.abspath(path))  # noqa: PTH100


def _read_text(path: Path) -> str:
    return path.read_text("utf-8", errors="replace").strip()
