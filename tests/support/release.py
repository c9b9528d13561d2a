"""The last release, installed as a user has it, and upgraded in place to this checkout by pip. It needs no network."""

import subprocess
import sys
import sysconfig
import venv
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
RELEASE = "96561e81fc3643b13488bd6e822d1f85e4b5165d"
MISSING = f"The upgrade tests install commit {RELEASE[:7]}, which this clone lacks. Run: git fetch --unshallow"


def _run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, **options)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def _build(source, folder):
    _run(sys.executable, "-I", "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=source)
    return next(folder.glob("*.whl"))


@dataclass(frozen=True)
class Wheels:
    release: Path
    checkout: Path

    @classmethod
    def build(cls, folder):
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
        assert archive.returncode == 0, f"{MISSING}\n{archive.stderr.decode(errors='replace')}"
        source = folder / "source"
        source.mkdir()
        _run("tar", "-x", "-f", "-", "-C", source, input=archive.stdout)
        return cls(_build(source, folder / "release"), _build(ROOT, folder / "checkout"))


class Installation:
    """A virtual environment with the release in it. Its other packages are links to those that the tests run with."""

    def __init__(self, folder, wheels):
        self.bin, self._wheels = folder / "bin", wheels
        venv.create(folder, symlinks=True)
        site = next(folder.glob("lib/python*/site-packages"))
        for package in Path(sysconfig.get_path("purelib")).iterdir():
            is_ours = "agent_mesh" in package.name or package.name == "mesh_core"
            if not is_ours and package.name != "__pycache__" and package.suffix != ".pth":
                (site / package.name).symlink_to(package)
        self._install(wheels.release)

    def commands(self):
        return [path for pattern in ("agent-mesh", "ta", "mesh-*") for path in self.bin.glob(pattern)]

    def upgrade(self):
        """pip takes the release's files away, and then writes the new ones."""
        self._install(self._wheels.checkout)

    def uninstall(self):
        """The first half of an upgrade."""
        self._pip("uninstall", "--yes", "agent-mesh")

    def _install(self, wheel):
        self._pip("install", "--force-reinstall", "--no-deps", "--no-index", "--no-compile", wheel)

    def _pip(self, *words):
        _run(self.bin / "python", "-I", "-m", "pip", "--isolated", "--no-cache-dir", *words, env={})
