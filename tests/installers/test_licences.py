import re
import sys
from importlib import import_module, metadata
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def packaging_path(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "packaging")


@pytest.fixture
def licences(packaging_path):
    return import_module("licences")


def iter_dependencies(name):
    package = metadata.distribution(name)
    yield package
    for requirement in map(Requirement, package.requires or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            yield from iter_dependencies(requirement.name)


def test_no_dependency_is_gpl(licences):
    terms = {package.name: licences.get_licence(package) for package in iter_dependencies("lobula")}
    del terms["lobula"]
    assert "numpy" in terms
    assert {name: text for name, text in terms.items() if not licences.is_permitted(text)} == {}


@pytest.mark.parametrize(
    ("licence", "is_permitted"),
    [
        ("MIT", True),
        ("MPL-2.0 AND MIT", True),
        ("LGPL-3.0-only OR GPL-2.0-only OR GPL-3.0-only", True),
        ("GNU Lesser General Public License v3 (LGPLv3)", True),
        ("GPL-3.0-only", False),
        ("AGPL-3.0-or-later", False),
        ("MIT AND GPL-2.0-or-later", False),
        ("(MIT OR Apache-2.0) AND GPL-3.0-only", False),
        ("GNU General Public License v3 (GPLv3)", False),
        ("Proprietary", False),
        ("", False),
    ],
)
def test_is_permitted_classifies_licence_expressions(licences, licence, is_permitted):
    assert licences.is_permitted(licence) == is_permitted


@pytest.mark.parametrize(
    "name",
    [
        "libreadline.so.8",
        "pillow.libs/libimagequant-1a2b.so.0",
        "cv2/.dylibs/libx264.164.dylib",
        "PySide6/Qt/lib/libQt6WaylandCompositor.so.6",
        "PySide6\\Qt6VirtualKeyboard.dll",
        "PySide6/Qt/lib/QtCharts.framework/Versions/A/QtCharts",
        "PySide6/QtQuick3D.abi3.so",
    ],
)
def test_gpl_library_in_permitted_package_fails_build(licences, name):
    with pytest.raises(licences.LicenceError, match="is a GPL library"):
        licences.collect_components([(name, np.__file__, "BINARY")])


def test_file_of_unknown_origin_fails_build(licences, tmp_path):
    with pytest.raises(licences.LicenceError, match="belongs to no known package"):
        licences.collect_components([("stray.dat", str(tmp_path / "stray.dat"), "DATA")])


def test_notices_include_licence_texts_and_data_credits(licences):
    qt = str(metadata.distribution("pyside6-essentials").locate_file("PySide6/QtCore.pyi"))
    entries = [
        ("numpy", np.__file__, "PYMODULE"),
        ("re", re.__file__, "PYMODULE"),
        ("", qt, "DATA"),
    ]
    notices = licences.format_notices(licences.collect_components(entries))
    for expected_text in (
        "NumPy Developers",
        "Python Software Foundation",
        "GNU LESSER GENERAL",
        "Pereira",
    ):
        assert expected_text in notices


@pytest.mark.parametrize(
    ("name", "source", "kind", "is_required"),
    [
        ("PySide6\\Qt6Widgets.dll", "", "BINARY", True),
        ("PySide6\\Qt6Network.dll", "", "BINARY", False),
        ("PySide6\\plugins\\platforms\\qwindows.dll", "", "BINARY", True),
        ("PySide6/Qt/plugins/platforms/libqcocoa.dylib", "", "BINARY", True),
        ("PySide6/Qt/plugins/platforms/libqvnc.so", "", "BINARY", False),
        ("PySide6/Qt/lib/QtGui.framework/Versions/A/Resources/Info.plist", "", "DATA", True),
        ("PySide6/Qt/lib/QtQml.framework/Versions/A/Resources/Info.plist", "", "DATA", False),
        ("PySide6/Qt/lib/QtGui.framework/Versions/Current", "A", "SYMLINK", True),
        ("PySide6/Qt/lib/QtQml.framework/Versions/Current", "A", "SYMLINK", False),
        ("QtQml", "PySide6/Qt/lib/QtQml.framework/Versions/A/QtQml", "SYMLINK", False),
        ("libQt6Core.so.6", "PySide6/Qt/lib/libQt6Core.so.6", "SYMLINK", True),
        ("libsystemd.so.0", "/lib/libsystemd.so.0", "BINARY", sys.platform != "linux"),
        ("libxcb-cursor.so.0", "/lib/libxcb-cursor.so.0", "BINARY", True),
    ],
)
def test_filter_keeps_only_required_entries(name, source, kind, is_required):
    assert (
        bool(import_module("contents").filter_required_entries([(name, source, kind)]))
        == is_required
    )


def test_installer_version_and_file_types_match_program():
    import lobula
    from lobula.study.exchange.archives import ARCHIVE_SUFFIXES

    product = import_module("product")
    assert lobula.__version__ == product.VERSION
    assert {f".{suffix}" for suffix in product.FILE_TYPES} == set(ARCHIVE_SUFFIXES.values())
