"""The macOS disk image, signed and notarised if the environment supplies credentials."""

import os
import platform
import shutil
import subprocess
import time
from pathlib import Path

from interpreters import Interpreter
from product import NOTICES_FILE, VERSION, run_command

_HDIUTIL_RETRY_COUNT = 5
_HDIUTIL_RETRY_SECONDS = 15


def build_packages(frozen_directory: Path, output_directory: Path, quick: bool) -> list[Path]:
    """Build the disk image.

    PyInstaller has signed the bundle as LOBULA_MACOS_IDENTITY or ad hoc.
    """
    volume, bundle = frozen_directory / "volume", frozen_directory / "volume" / "Lobula.app"
    image = output_directory / f"Lobula-{VERSION}-macos-{platform.machine()}.dmg"
    shutil.rmtree(volume, ignore_errors=True)
    volume.mkdir()
    run_command("ditto", frozen_directory / "Lobula.app", bundle)
    run_command("codesign", "--verify", "--deep", "--strict", bundle)
    shutil.copy(bundle / "Contents" / "Resources" / NOTICES_FILE, volume)
    (volume / "Applications").symlink_to("/Applications")

    identity, profile = map(os.environ.get, ("LOBULA_MACOS_IDENTITY", "LOBULA_NOTARY_PROFILE"))
    if profile:
        # The bundle needs a ticket of its own to pass on a Mac that is offline.
        run_command("ditto", "-c", "-k", "--keepParent", bundle, frozen_directory / "Lobula.zip")
        _notarise_and_staple(frozen_directory / "Lobula.zip", bundle, profile)
    layout = ("-volname", "Lobula", "-fs", "HFS+", "-format", "UDZO" if quick else "ULMO")
    create_command = ("hdiutil", "create", "-ov", *layout, "-srcfolder", volume, image)
    # On GitHub's runners, hdiutil fails at random with "Resource busy".
    for _ in range(_HDIUTIL_RETRY_COUNT):
        if subprocess.call(create_command) == 0:
            break
        time.sleep(_HDIUTIL_RETRY_SECONDS)
    else:
        run_command(*create_command)
    if identity:
        run_command("codesign", "--sign", identity, "--timestamp", image)
    if profile:
        _notarise_and_staple(image, image, profile)
    return [image]


def check_packages(interpreter: Interpreter, artifacts: list[Path], check_directory: Path) -> None:
    mount_point, bundle = check_directory / "mounted", check_directory / "Lobula.app"
    run_command(
        "hdiutil", "attach", "-nobrowse", "-readonly", "-mountpoint", mount_point, artifacts[0]
    )
    try:
        run_command("ditto", mount_point / "Lobula.app", bundle)
    finally:
        run_command("hdiutil", "detach", "-force", mount_point)
    screenshot = artifacts[0].with_name(f"selftest-macos-{platform.machine()}.png")
    run_command(
        bundle / "Contents" / "MacOS" / "lobula", "selftest", "--show", "--screenshot", screenshot
    )


def _notarise_and_staple(upload_path: Path, staple_path: Path, profile: str) -> None:
    credentials = ["--keychain-profile", profile]
    if keychain := os.environ.get("LOBULA_NOTARY_KEYCHAIN"):
        credentials += ["--keychain", keychain]
    run_command("xcrun", "notarytool", "submit", upload_path, *credentials, "--wait")
    run_command("xcrun", "stapler", "staple", staple_path)  # This fails if Apple refused it.
