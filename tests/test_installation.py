import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_demo_hands_off_with_no_agent_cli_and_cleans_up(mesh):
    for standin in mesh.bin.iterdir():
        standin.unlink()

    shown = mesh.run("demo")

    assert shown.code == 0 and "Offline demo agent" in shown.out
    summary, body = "Count the words in this note", re.search("--body '(.*?)'", shown.out)[1]
    assert f"↩ DONE: {len(summary.split() + body.split())} words" in shown.out
    assert not (mesh.workspace / "memory").exists() and mesh.machine.sockets() == []


def test_a_wheel_works_outside_the_checkout(mesh, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site]
    subprocess.run([*install, *tmp_path.glob("*.whl")], check=True, capture_output=True)

    def installed(*words):
        return mesh.execute("python", site / "agent_mesh.py", *words)

    assert str(site) in installed("shell-init", "bash").out
    assert installed("demo", "--json").json["reply"]["summary"].startswith("DONE: ")
    assert {"ta", "mesh-send", "mesh-smoke", "mesh-team"} <= {path.name for path in (site / "bin").iterdir()}


def test_a_module_planted_in_the_workspace_is_never_imported(mesh):
    for name in ("json", "agent_mesh", "sitecustomize", "sqlite3"):
        (mesh.workspace / f"{name}.py").write_text("open('ran', 'w')")
    mesh.stage.on("work", reply="DONE: ok")

    assert mesh.send(mesh.open("pi"), "work", "--wait")["status"] == "completed"
    assert not (mesh.workspace / "ran").exists()


def test_help_leads_with_the_daily_five(mesh):
    listed = re.findall(r"^  (\S+)", mesh.run("--help").out, re.MULTILINE)
    assert listed[:5] == ["discover", "open", "send", "smoke", "prune"]
