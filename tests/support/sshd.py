"""A way from one scratch HOME to another through a real sshd, which a test can break.

Each dial runs `sshd -i` as ssh's ProxyCommand, so there is no port and no service. nss_wrapper gives sshd a passwd
file of its own, which keeps it away from the real home. Under root, uid_wrapper has it take itself for an ordinary
user, who needs no chroot and no second account. Neither library reaches the session, which runs as the test does.
"""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

UNPACKED = Path(__file__).parents[2] / ".venv/sshd"  # by scripts/need-sshd
ORDINARY_ID = 1000
SET_BY_SSHD = {"TERM", "HOME", "SHELL"}
# No other host is ever dialled, and none of the real user's keys or known hosts is read.
ANY_HOST = """\
Include {folder}/*.host
Host *
ProxyCommand false
IdentityFile {folder}/no-key
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile {folder}/known_hosts
GlobalKnownHostsFile /dev/null
"""
# It is listed before it looks at the marks, so that a dial cannot slip between a mark and its signal.
SERVE = """\
cd {folder} || exit
exec 2>> log  # a frozen server must not hold the error pipe of an ssh that has ended
read -r stat < /proc/$$/stat
echo "$stat" >> dials
while [ -e frozen ]; do sleep 0.1; done
[ -e cut ] && exit 1
exec env -i {variables} {sshd} -i -E {folder}/log -f {folder}/sshd_config
"""


def find_sshd():
    if sys.platform != "linux":
        pytest.skip("the tests' sshd needs Linux: macOS preloads no library into it, so it would use the real home")
    found = [path for path in (UNPACKED / "usr/sbin/sshd", Path("/usr/sbin/sshd")) if path.exists()]
    assert found, "the tests need sshd: run scripts/need-sshd"
    return found[0]


def started_at(stat):
    return stat.rpartition(")")[2].split()[19]


class SshRoute:
    """Lets `ssh NAME`, run with `dialler_home` as HOME, start a session that has `variables`.

    Those must have HOME and SHELL. As with any ssh, TERM is not set without a terminal.
    """

    def __init__(self, dialler_home, name, variables):
        sshd = find_sshd()
        self.name, self.folder = name, dialler_home / ".ssh" / name
        self.folder.mkdir(parents=True)
        for key in ("host_key", "user_key", "other_key"):
            command = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", key, "-f", self.folder / key]
            subprocess.run(command, check=True, env={"PATH": os.defpath})
        self._write_client_config()
        self._write_server_config(variables)
        self._write_server_script(sshd, variables)
        self.allow_key()
        self.know_host_key()

    def _write(self, name, *lines):
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines))

    def _public(self, key):
        return (self.folder / f"{key}.pub").read_text().strip()

    def _write_client_config(self):
        self._write("../config", ANY_HOST.format(folder=self.folder.parent))
        self._write(
            f"../{self.name}.host",
            f"Host {self.name}",
            "User mesh",
            f"ProxyCommand setsid sh {self.folder}/serve",  # apart from ssh's process group, as a server is
            f"IdentityFile {self.folder}/user_key",
            f"UserKnownHostsFile {self.folder}/known_hosts",
        )

    def _write_server_config(self, variables):
        pairs = " ".join(f'"{key}={value}"' for key, value in variables.items() if key not in SET_BY_SSHD)
        parts = {"SshdSessionPath": "sshd-session", "SshdAuthPath": "sshd-auth"}  # since OpenSSH 9.8 and 10.0
        paths = {key: UNPACKED / "usr/lib/openssh" / name for key, name in parts.items()}
        self._write(
            "sshd_config",
            f"HostKey {self.folder}/host_key",
            f"AuthorizedKeysFile {self.folder}/authorized_keys",
            "StrictModes no",
            "PasswordAuthentication no",
            "KbdInteractiveAuthentication no",
            "PermitUserRC no",
            "PrintMotd no",
            "PrintLastLog no",
            "PidFile none",
            f"SetEnv {pairs}",
            *(f"{key} {path}" for key, path in paths.items() if path.exists()),
        )

    def _write_server_script(self, sshd, variables):
        user, group = (os.getuid(), os.getgid()) if os.getuid() else (ORDINARY_ID, ORDINARY_ID)
        self._write("passwd", f"mesh:*:{user}:{group}::{variables['HOME']}:{variables['SHELL']}")
        self._write("group", f"mesh:x:{group}:")
        own = {
            "LD_LIBRARY_PATH": ":".join(sorted({str(path.parent) for path in UNPACKED.rglob("lib*.so*")})),
            "LD_PRELOAD": "libnss_wrapper.so",
            "NSS_WRAPPER_PASSWD": self.folder / "passwd",
            "NSS_WRAPPER_GROUP": self.folder / "group",
        }
        if not os.getuid():
            own |= {"LD_PRELOAD": "libuid_wrapper.so:libnss_wrapper.so", "UID_WRAPPER": 1}
            own |= {f"UID_WRAPPER_INITIAL_{kind}{of}ID": ORDINARY_ID for kind in "RES" for of in "UG"}
        words = shlex.join(f"{key}={value}" for key, value in own.items())
        self._write("serve", SERVE.format(folder=self.folder, variables=words, sshd=shlex.quote(str(sshd))))
        self._write("dials")

    # Keys. A change holds from the next dial on.

    def allow_key(self):
        """The dialler's key gets a shell."""
        self._write("authorized_keys", self._public("user_key"))

    def force_command(self, *words):
        """The dialler's key runs only this."""
        command = shlex.join(map(str, words)).replace('"', '\\"')
        self._write("authorized_keys", f'restrict,command="{command}" {self._public("user_key")}')

    def refuse_key(self):
        self._write("authorized_keys", self._public("other_key"))

    def know_host_key(self):
        self._write("known_hosts", f"{self.name} {self._public('host_key')}")

    def forget_host_key(self):
        self._write("known_hosts")

    def change_host_key(self):
        """The dialler knows another key than the one that the host shows."""
        self._write("known_hosts", f"{self.name} {self._public('other_key')}")

    # Faults

    def kill(self):
        """End every connection, and return how many there were. The next dial works."""
        return self._signal(signal.SIGKILL)

    def freeze(self):
        """Nothing moves and nothing is closed, on live connections and on new ones."""
        (self.folder / "frozen").touch()
        self._signal(signal.SIGSTOP)

    def thaw(self):
        (self.folder / "frozen").unlink(missing_ok=True)
        self._signal(signal.SIGCONT)

    def cut(self):
        """End every connection, and fail each dial at once."""
        (self.folder / "cut").touch()
        self.kill()

    def restore(self):
        (self.folder / "cut").unlink(missing_ok=True)

    def close(self):
        self.cut()
        self.thaw()

    def _signal(self, number):
        connections = self.connections()
        for pid in connections:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, number)  # sshd's own processes: the session's command has another group
        return len(connections)

    # What happened

    def dials(self):
        """One line for each time that ssh has dialled, whatever came of it."""
        return (self.folder / "dials").read_text().splitlines()

    def connections(self):
        """The process id of each connection's sshd, oldest first."""
        living = []
        for dial in self.dials():
            pid = int(dial.split()[0])
            with contextlib.suppress(OSError):
                now = Path(f"/proc/{pid}/stat").read_text()
                if started_at(now) == started_at(dial) and now.rpartition(") ")[2][0] != "Z":
                    living.append(pid)
        return living

    def log(self):
        path = self.folder / "log"
        return path.read_text(errors="replace") if path.exists() else ""
