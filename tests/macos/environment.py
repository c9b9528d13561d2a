"""A virtual environment like the one that the tests run in, whose every Python loads some of this folder's modules.

The mesh starts its own processes with -E, and cron gives them no variables, so nothing less would reach them all.
"""

import shutil
import sys
import sysconfig
import venv
from pathlib import Path

HERE = Path(__file__).parent


def build(folder, *modules):
    """Returns its Python. The mesh's commands are beside that."""
    venv.create(folder, symlinks=True)
    python, site = folder / "bin/python", next(folder.glob("lib/python*/site-packages"))
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if package.name != "__pycache__" and not package.name.startswith("mesh_test_"):
            (site / package.name).symlink_to(package)
    load_at_start(folder, *modules)
    for pattern in ("agent-mesh", "ta", "mesh-*"):
        for command in Path(sys.executable).parent.glob(pattern):
            copy = python.with_name(command.name)
            copy.write_text(f"#!{python}\nimport sys\nfrom agent_mesh import main\nsys.exit(main())\n")
            copy.chmod(0o755)
    return python


def load_at_start(folder, *modules):
    """In the virtual environment that is in a folder."""
    site = next(folder.glob("lib/python*/site-packages"))
    for module in modules:
        (site / f"mesh_test_{module}.py").unlink(missing_ok=True)
        shutil.copy(HERE / f"{module}.py", site / f"mesh_test_{module}.py")
        (site / f"mesh_test_{module}.pth").write_text(f"import mesh_test_{module} as module; module.install()\n")
