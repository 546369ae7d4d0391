"""PyInstaller's recipe for every system. build.py runs it."""

import os
import sys
from pathlib import Path

import PIL.Image
from PyInstaller.utils.hooks import collect_data_files, collect_submodules

import lobula_resources

sys.path.append(SPECPATH)
import contents
import licences
from product import FILE_TYPES, HERE, NOTICES_FILE, MIN_MACOS_VERSION, RUNTIME_DIRECTORY, VERSION

BUNDLE_ID = "org.lobula.Lobula"
ICON = lobula_resources.ROOT / "icon.png"
WORK = Path(workpath)

analysis = Analysis(
    [str(HERE / "entry.py")],
    # Subcommands, dialogs and public names are imported by name.
    hiddenimports=[
        module
        for package in ("lobula", "lobula_app", "lobula_resources")
        for module in collect_submodules(package, on_error="raise")
    ]
    + contents.LAZY_MODULES,
    datas=[
        *collect_data_files("lobula_resources"),
        *collect_data_files("highdicom"),
        # lazy_loader reads each package's stub at run time.
        *collect_data_files("lobula", includes=["**/*.pyi"]),
        *collect_data_files("lobula_app", includes=["**/*.pyi"]),
    ],
    excludes=contents.UNUSED_MODULES,
    hooksconfig={"matplotlib": {"backends": ["Agg", "PDF", "SVG"]}},
)
binaries, datas = map(contents.filter_required_entries, (analysis.binaries, analysis.datas))

own_files = (str(HERE / "entry.py"), str(WORK / "base_library.zip"))
collected = [*analysis.scripts, *analysis.pure, *binaries, *datas]
shipped = licences.collect_components(entry for entry in collected if entry[1] not in own_files)
(WORK / NOTICES_FILE).write_text(licences.format_notices(shipped), "utf-8")
datas.append((NOTICES_FILE, str(WORK / NOTICES_FILE), "DATA"))

modules = PYZ(analysis.pure)


def executable(name, **options):
    return EXE(
        modules,
        analysis.scripts,
        name=name,
        exclude_binaries=True,
        contents_directory=RUNTIME_DIRECTORY,
        upx=False,
        **options,
    )


def windows_executables():
    from PyInstaller.utils.win32 import versioninfo as info

    icon, picture = WORK / "lobula.ico", PIL.Image.open(ICON)
    picture.save(icon)
    # For the installer's first and last page, at twice their size.
    panel, small = PIL.Image.new("RGB", (328, 628), "#27506b"), picture.resize((256, 256))
    panel.paste(small, (36, 60), small)
    panel.save(WORK / "panel.bmp")
    numbers = (*map(int, VERSION.split(".")), 0)
    texts = {
        "FileDescription": "Lobula",
        "FileVersion": VERSION,
        "ProductName": "Lobula",
        "ProductVersion": VERSION,
    }
    table = info.StringTable("040904B0", [info.StringStruct(*pair) for pair in texts.items()])
    language = info.VarFileInfo([info.VarStruct("Translation", [0x0409, 1200])])
    fixed = info.FixedFileInfo(numbers, numbers)
    version = info.VSVersionInfo(fixed, [info.StringFileInfo([table]), language])
    return [
        executable("lobula", icon=str(icon), version=version),
        executable("lobula-window", icon=str(icon), version=version, console=False),
    ]


def macos_properties():
    own_types = {f"{BUNDLE_ID}.{suffix}": (suffix, title) for suffix, title in FILE_TYPES.items()}
    pictures = ["public.png", "public.jpeg", "public.tiff", "com.microsoft.bmp"]
    return {
        "CFBundleVersion": VERSION,
        "LSApplicationCategoryType": "public.app-category.education",
        "LSMinimumSystemVersion": MIN_MACOS_VERSION,
        "NSHighResolutionCapable": True,
        "NSPrincipalClass": "NSApplication",
        "UTExportedTypeDeclarations": [
            {
                "UTTypeIdentifier": identifier,
                "UTTypeDescription": title,
                "UTTypeConformsTo": ["public.data"],
                "UTTypeTagSpecification": {"public.filename-extension": [suffix]},
            }
            for identifier, (suffix, title) in own_types.items()
        ],
        "CFBundleDocumentTypes": [
            {
                "CFBundleTypeName": name,
                "CFBundleTypeRole": "Viewer",
                "LSHandlerRank": rank,
                "LSItemContentTypes": types,
            }
            for name, rank, types in (
                ("Lobula study file", "Owner", list(own_types)),
                # Offered under Open With, and never made the default.
                ("Image", "Alternate", ["org.nema.dicom", *pictures]),
                # Accepted when dropped on the icon: DICOM files often have no extension.
                ("File or folder", "None", ["public.data", "public.folder"]),
            )
        ],
    }


if sys.platform == "win32":
    executables = windows_executables()
elif sys.platform == "darwin":
    identity = os.environ.get("LOBULA_MACOS_IDENTITY") or None
    entitlements = str(HERE / "entitlements.plist") if identity else None
    signing = {"codesign_identity": identity, "entitlements_file": entitlements}
    executables = [executable("lobula", console=False, **signing)]
else:
    executables = [executable("lobula")]

folder = COLLECT(*executables, binaries, datas, name="Lobula", upx=False)

if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="Lobula.app",
        icon=str(ICON),
        bundle_identifier=BUNDLE_ID,
        version=VERSION,
        info_plist=macos_properties(),
    )
