"""A project on another scratch machine, which is reached through a real sshd.

    def test_it(mesh, box):                  # the fixture is Host(mesh, "box")
        codex = box.open("codex")            # a Host is a Mesh, with its own HOME, config, tmux and stand-ins
        box.stage.on("tests", reply="DONE: green")
        mesh.send("codex@box", "Run the tests", "--wait")

`Host(mesh, NAME, **keys)` writes [remotes.NAME] into the config of `mesh`, with `ssh`, `workspace`,
`known_as = "laptop"` and the keys given. `mesh.configure(remotes={NAME: {...}})` adds more later, and
`box.dialled_by(other)` lets another machine dial it too. The host is cleared away with the machine of `mesh`.

`box.ssh` is the way there, an `SshRoute`:

    kill()                                   end the live connections; the next dial works
    freeze(), thaw()                         nothing moves and nothing is closed; new dials hang too
    cut(), restore()                         end the live connections, and fail each dial
    force_command(*words), allow_key()       the key runs only that command; or gets a shell, as at first
    refuse_key()                             "Permission denied (publickey)"
    forget_host_key(), change_host_key()     "Host key verification failed", until know_host_key()
    dials(), connections(), log()            every dial so far; the live ones; what sshd said

`box.force_link("--remote", "laptop", "--accept", "codex")` forces `agent-mesh link` for the host's workspace.

A session there has the host's variables, and no TERM. As with real ssh, its PATH is short: it has the system's
programs and the mesh's, but only the login shell's has the stand-ins. Its shell is zsh, which reads ~/.zshenv.
Where this cannot work, as on macOS, making a Host skips the test.
"""

from tests.support.harness import Mesh
from tests.support.machine import Machine
from tests.support.sshd import SshRoute, find_sshd


class Host(Mesh):
    def __init__(self, dialler, name, **keys):
        find_sshd()
        machine = Machine(dialler.machine.tools)
        dialler.machine.cleanups.callback(machine.close)
        super().__init__(machine)
        self.name = name
        self.ssh = self.dialled_by(dialler, **keys)

    def dialled_by(self, dialler, **keys):
        """Make this a remote of `dialler`, and return the way from there to here."""
        route = SshRoute(dialler.home, self.name, self.env | {"PATH": str(self.machine.tools)})
        dialler.machine.cleanups.callback(route.close)
        remote = {"ssh": self.name, "workspace": str(self.workspace), "known_as": "laptop"}
        dialler.configure(remotes={self.name: remote | keys})
        return route

    def force_link(self, *flags):
        self.ssh.force_command(self.machine.tools / "agent-mesh", "link", "--workspace", self.workspace, *flags)

    def describe(self):
        return "\n".join([super().describe(), "--- sshd", *self.ssh.log().splitlines()[-10:]])
