"""Rules about the source that import-linter's layers do not cover."""

import graphlib
import re
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]


def test_no_module_imports_itself_by_way_of_others():
    graph = grimp.build_graph("mesh_core", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 100  # a cycle raises, and names itself


def test_only_one_module_knows_which_system_this_is():
    asks = re.compile(r"""sys\.platform|os\.(uname|name|fsync)\b|(import|from) (platform|psutil)\b|["']/proc\b""")
    for_bubblewrap = '"--proc", "/proc"'
    source = [ROOT / "agent_mesh.py", *ROOT.glob("mesh_core/**/*.py")]

    knowing = [path for path in source if asks.search(path.read_text(encoding="utf-8").replace(for_bubblewrap, ""))]

    assert knowing == [ROOT / "mesh_core/base/system.py"]


def test_every_file_that_the_architecture_names_is_there():
    named = re.findall(r"`([\w/]+\.py|[\w/]+/)`", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"))
    in_the_repository = [name for name in named if not name.startswith("memory/") and not re.search("[A-Z]", name)]

    missing = [
        name for name in in_the_repository if not (ROOT / name).exists() and not (ROOT / "mesh_core" / name).exists()
    ]

    assert len(in_the_repository) > 40 and not missing
