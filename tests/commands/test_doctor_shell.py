"""`doctor` on a shell in which something else is called `ta`."""

import shutil

import pytest

START_UP = {"zsh": ".zshrc", "bash": ".bashrc", "fish": ".config/fish/config.fish"}


def use(mesh, shell, text):
    mesh.env["SHELL"] = shutil.which(shell)
    file = mesh.home / START_UP[shell]
    file.parent.mkdir(exist_ok=True)
    with file.open("a") as start_up:
        start_up.write(f"{text}\n")


def hidden(mesh):
    return [found for found in mesh.json("doctor")["findings"] if found["check"] == "shell"]


@pytest.mark.parametrize(
    ("shell", "text"),
    [
        ("zsh", "alias ta='touch ~/ran'"),
        ("zsh", "function ta { touch ~/ran }"),
        ("bash", "alias ta='touch ~/ran'"),
        ("fish", "alias ta='touch ~/ran'"),
        ("fish", "abbr -a ta 'touch ~/ran'"),
    ],
)
def test_it_is_named_and_not_run_and_the_advice_works(mesh, shell, text):
    use(mesh, shell, "echo Welcome")
    assert hidden(mesh) == []
    use(mesh, shell, text)

    [found] = hidden(mesh)

    assert "hides ta" in found["detail"]
    assert "touch" in found["detail"]
    assert "agent-mesh attach" in found["fix"]
    use(mesh, shell, found["fix"].partition(" with ")[2])
    assert hidden(mesh) == []
    assert "The fleet is running" in mesh.execute(shell, "-ic", "ta").out
    assert not (mesh.home / "ran").exists()
