"""Builds the wheel, as a back end for pip (PEP 517) or as "build_backend.py FOLDER". It needs Go, and no Python package.

GOOS and GOARCH choose the system. The wheel is the package's files and the contents of "make dist".
"""

import base64
import csv
import hashlib
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
# The command loads the C library at run time, and asks for no version of it.
PLATFORMS = {
    "linux/amd64": "manylinux_2_17_x86_64",
    "linux/arm64": "manylinux_2_17_aarch64",
    "darwin/amd64": "macosx_12_0_x86_64",
    "darwin/arm64": "macosx_12_0_arm64",
}


def _output(*command: str) -> str:
    try:
        return subprocess.run(command, cwd=HERE.parent, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    except FileNotFoundError:
        raise SystemExit(f"building Spillway needs {command[0]} on the PATH") from None


def _released(info: str) -> dict[str, bytes]:
    """Builds the command, and returns it and the licences by their names in the wheel."""
    files = {}
    with tempfile.TemporaryDirectory() as folder, tarfile.open(_output("bash", "scripts/dist.sh", folder)) as archive:
        for member in archive:
            name = member.name.partition("/")[2]
            if (name in ("spillway", "LICENSE") or name.startswith("licenses/")) and (content := archive.extractfile(member)):
                files["spillway/bin/spillway" if name == "spillway" else f"{info}/licenses/{name.removeprefix('licenses/')}"] = content.read()
    return files


def _record(files: dict[str, bytes], own_name: str) -> bytes:
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    for name, data in files.items():
        rows.writerow([name, "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode(), len(data)])
    rows.writerow([own_name, "", ""])
    return text.getvalue().encode()


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None) -> str:
    project = tomllib.loads((HERE / "pyproject.toml").read_text())["project"]
    system = "/".join(_output(os.environ.get("GO", "go"), "env", "GOOS", "GOARCH").split())
    if system not in PLATFORMS:
        raise SystemExit(f"the Python package is for {', '.join(PLATFORMS)}, not {system}")
    stem, tag = f"{project['name']}-{project['version']}", f"py3-none-{PLATFORMS[system]}"
    info = f"{stem}.dist-info"
    descriptions = {
        "METADATA": [
            "Metadata-Version: 2.4",
            f"Name: {project['name']}",
            f"Version: {project['version']}",
            f"Summary: {project['description']}",
            f"License-Expression: {project['license']}",
            f"Requires-Python: {project['requires-python']}",
            *(f"Requires-Dist: {need}" for need in project["dependencies"]),
        ],
        "WHEEL": ["Wheel-Version: 1.0", "Generator: spillway", "Root-Is-Purelib: false", f"Tag: {tag}"],
        "entry_points.txt": ["[console_scripts]", *(f"{name} = {target}" for name, target in project["scripts"].items())],
    }
    files = {f"spillway/{path.name}": path.read_bytes() for path in sorted((HERE / "spillway").glob("*")) if path.suffix in (".py", ".typed")}
    files |= _released(info) | {f"{info}/{name}": "\n".join([*lines, ""]).encode() for name, lines in descriptions.items()}
    files[f"{info}/RECORD"] = _record(files, f"{info}/RECORD")
    wheel = Path(wheel_directory, f"{stem}-{tag}.whl")
    wheel.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name.startswith("spillway/bin/") else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return wheel.name


if __name__ == "__main__":
    print(Path(sys.argv[1], build_wheel(sys.argv[1])))
