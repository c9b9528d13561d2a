"""Install the pinned agent CLIs, and a project for them to work on: `python -m tests.agents.install [--all] [--drift]`.

No agent's install script is run, since some start the agent or write to the user's home folder.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

REPOSITORY = Path(__file__).resolve().parents[2]
LAB = Path(os.environ.get("AGENT_MESH_LAB") or REPOSITORY / ".lab").resolve()
NODE = LAB / "node/bin/node"
OLDEST_NODE = (22, 19)
UNPACK = "fs.writeFileSync(process.argv[2], zlib.brotliDecompressSync(fs.readFileSync(process.argv[1])))"


@dataclass(frozen=True)
class Pin:
    package: str
    version: str
    program: str  # a glob under `folder`, as native programs come in a package named after the platform
    from_pypi: bool = False

    @property
    def folder(self) -> Path:
        return LAB / f"{self.package.split('/')[-1]}-{self.version}"

    @property
    def link(self) -> Path:
        """Points at the program. It is made last, so an interrupted install is done again."""
        return self.folder / "program"


PINS = {
    "claude": Pin("@anthropic-ai/claude-code", "2.1.358", "node_modules/@anthropic-ai/claude-code-*/claude"),
    "codex": Pin("@openai/codex", "0.177.3", "node_modules/.bin/codex"),
    "pi": Pin("@earendil-works/pi-coding-agent", "1.10.0", "node_modules/.bin/pi"),
    "gemini": Pin("@google/gemini-cli", "0.72.0", "node_modules/.bin/gemini"),
    "hermes": Pin("hermes-agent", "0.19.0", "bin/hermes", from_pypi=True),
    "grok": Pin("@xai-official/grok", "1.0.41", "node_modules/@xai-official/grok-*/bin/grok"),
    "opencode": Pin("opencode-ai", "1.19.5", "node_modules/opencode-*/bin/opencode"),
    "copilot": Pin("@github/copilot", "1.0.102", "node_modules/.bin/copilot"),
    "qwen": Pin("@qwen-code/qwen-code", "0.24.4", "node_modules/.bin/qwen"),
    "kilo": Pin("@kilocode/cli", "7.7.7", "node_modules/.bin/kilo"),
    "cline": Pin("cline", "3.0.76", "node_modules/cline/bin/cline"),
}
FIRST_THREE = ("claude", "codex", "pi")

# For the drift tests: releases of June 2026, and a note of which ones the registry last called the latest.
OLD_VERSIONS = {"claude": "2.1.191", "codex": "0.139.0", "pi": "0.79.1", "gemini": "0.47.0"}
LATEST_VERSIONS = LAB / "latest.json"

# cachetools is by Thomas Kemmer, under the MIT licence. It has a src layout, and its tests need only Python.
PROJECT = "cachetools==5.5.2 --hash=sha256:1a661caa9175d26759571b2e19580f9d6393969e5dfca11fdb1f947a23e640d4"
PROJECT_SOURCE = LAB / "cachetools-5.5.2.tar.gz"


def release(tool: str, version: str) -> Pin:
    """Another release of a pinned CLI: "old", "latest", or a version."""
    if version == "old":
        version = OLD_VERSIONS[tool]
    elif version == "latest":
        version = json.loads(LATEST_VERSIONS.read_text())[tool]
    return replace(PINS[tool], version=version)


def npm(*arguments: str) -> str:
    environment = {**os.environ, "PATH": f"{NODE.parent}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(["npm", *arguments], env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def is_new_enough(node: str) -> bool:
    version = subprocess.run([node, "--version"], capture_output=True, text=True, check=True).stdout
    return tuple(int(part) for part in version.lstrip("v").split(".")[:2]) >= OLDEST_NODE


def install_node() -> None:
    if NODE.exists():
        return
    wanted = ".".join(map(str, OLDEST_NODE))
    prefix = NODE.parent.parent
    shutil.rmtree(prefix, ignore_errors=True)
    node, npm = shutil.which("node"), shutil.which("npm")
    if node and npm and is_new_enough(node):
        NODE.parent.mkdir(parents=True)
        NODE.with_name("npm").symlink_to(npm)
        NODE.symlink_to(node)
    elif conda := shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda"):
        print(f"Installing Node in {prefix}", flush=True)
        source = ["--override-channels", "-c", "conda-forge", f"nodejs>={wanted},<23"]
        subprocess.run([conda, "create", "-q", "-y", "-p", str(prefix), *source], check=True)
    else:
        sys.exit(f"The agents need Node {wanted} or later. Put it (with npm) or micromamba on PATH, and retry.")


def install(pin: Pin) -> None:
    if pin.link.exists():
        return
    print(f"Installing {pin.package} {pin.version} in {pin.folder}", flush=True)
    if pin.from_pypi:
        subprocess.run([sys.executable, "-m", "venv", pin.folder], check=True)
        subprocess.run([pin.folder / "bin/pip", "install", "-q", f"{pin.package}=={pin.version}"], check=True)
    else:
        quietly = ["--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund", "--loglevel=error"]
        npm("install", "--prefix", str(pin.folder), *quietly, f"{pin.package}@{pin.version}")
    for packed in pin.folder.glob(f"{pin.program}.br"):
        subprocess.run([NODE, "-e", UNPACK, packed, packed.with_suffix("")], check=True)
        packed.with_suffix("").chmod(0o755)
    programs = sorted(pin.folder.glob(pin.program))
    if not programs:
        sys.exit(f"{pin.package} {pin.version} has no program for this platform.")
    pin.link.unlink(missing_ok=True)
    pin.link.symlink_to(programs[0].relative_to(pin.folder))


def install_old_and_latest() -> None:
    latest = {tool: npm("view", f"{PINS[tool].package}@latest", "version").strip() for tool in OLD_VERSIONS}
    for tool, version in (*OLD_VERSIONS.items(), *latest.items()):
        install(release(tool, version))
    LATEST_VERSIONS.write_text(json.dumps(latest))
    print("The latest releases:", ", ".join(f"{tool} {version}" for tool, version in latest.items()))


def one_release(text: str) -> Pin:
    tool, _, version = text.partition("@")
    if tool not in PINS or not version[:1].isdigit():
        raise argparse.ArgumentTypeError(f"write a runtime and a version, as in codex@0.155.1, not {text!r}")
    return release(tool, version)


def download_project() -> None:
    """Pip checks the hash before it runs the project's build backend to read its metadata."""
    if PROJECT_SOURCE.exists():
        return
    print(f"Downloading {PROJECT_SOURCE}", flush=True)
    with tempfile.TemporaryDirectory(dir=LAB) as folder:
        requirements = Path(folder, "requirements.txt")
        requirements.write_text(f"{PROJECT}\n")
        source_only = ["--no-deps", "--no-binary=cachetools", "-r", str(requirements)]
        subprocess.run([sys.executable, "-m", "pip", "download", "-q", "-d", folder, *source_only], check=True)
        Path(folder, PROJECT_SOURCE.name).rename(PROJECT_SOURCE)


def main() -> None:
    parser = argparse.ArgumentParser(description="Install the pinned agent CLIs in the lab's folder.")
    parser.add_argument("--all", action="store_true", help=f"all of them, not only {', '.join(FIRST_THREE)}")
    parser.add_argument("--drift", action="store_true", help=f"also an old and the latest {', '.join(OLD_VERSIONS)}")
    parser.add_argument("--release", type=one_release, action="append", default=[], help="also this RUNTIME@VERSION")
    options = parser.parse_args()
    pins = [*(PINS[tool] for tool in (PINS if options.all else FIRST_THREE)), *options.release]
    LAB.mkdir(parents=True, exist_ok=True)
    with FileLock(LAB / "install.lock"):
        try:
            install_node()
            for pin in pins:
                install(pin)
            if options.drift:
                install_old_and_latest()
            download_project()
        except subprocess.CalledProcessError as error:
            sys.exit(f"{error.cmd[0]} failed, as shown above. Running this again carries on from there.")


if __name__ == "__main__":
    main()
