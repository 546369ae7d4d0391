"""Install Lobula from a wheel and from a git URL, and run an analysis and the self-test.

Both come from the last commit, and use the newest compatible dependencies, not the locked ones.
"""

import argparse
import json
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from product import ROOT, run_command

SAMPLE = ROOT / "resources" / "lobula_resources" / "selftest" / "synthetic-irregular"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="the one to install for")
    python = parser.parse_args().python
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        run_command("git", "clone", "--quiet", ROOT, directory / "clone")
        # uv builds the wheel from the source archive, so this tests the archive too.
        run_command("uv", "build", "--quiet", "--out-dir", directory / "built", directory / "clone")
        (wheel,) = (directory / "built").glob("*.whl")
        for title, source in (("wheel", wheel), ("git", f"git+{(directory / 'clone').as_uri()}")):
            print(f"Installing from {title}", flush=True)
            check_installation(source, python, directory / title)
    print("Both installations run the main job.")


def check_installation(source: Path | str, python: str, environment: Path) -> None:
    isolation_options = ("--no-config", "--quiet", "--directory", environment.parent)
    run_command("uv", "venv", *isolation_options, "--python", python, environment)
    run_command("uv", "pip", "install", *isolation_options, "--python", environment, source)
    lobula = Path(sysconfig.get_path("scripts", "venv", {"base": str(environment)}), "lobula")
    image, outline = SAMPLE.with_suffix(".png"), SAMPLE.with_suffix(".geojson")
    analyze_command = (
        lobula,
        "analyze",
        image,
        "--outline",
        outline,
        "--modality",
        "ultrasound",
        "--json",
    )
    (lesion,) = json.loads(subprocess.check_output(analyze_command, cwd=environment))["lesions"]
    if lesion["malignancy_probability"] is None:
        raise SystemExit(f"The sample got no probability: {lesion['declined']}")
    selftest_command = (lobula, "selftest", "--only", "modules", "dicom", "models", "window")
    subprocess.run(selftest_command, cwd=environment, check=True)


if __name__ == "__main__":
    main()
