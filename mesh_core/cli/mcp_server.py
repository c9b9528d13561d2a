"""The API as MCP tools. The server runs outside its agent's sandbox, so it lends the agent little:

- A tool calls one fixed function of `mcp_worker`, and the agent's text is only ever a typed value for it.
- There are no launch flags, no checks, no files outside the workspace, and no other workspace or socket.

Each call is a process of its own. So none blocks another, each reads the config anew, and a cancelled wait dies
without marking as read the mail that it never returned. Threads would not do: one cannot be cancelled, and starting
an agent changes the whole process's environment and folder. Also, the server may outlive an upgrade in place. It
imports nothing of the mesh after its start, and each worker is wholly of the release that is installed by then.
"""

import json
import os
import stat
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec

import anyio
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from mesh_core import VERSION
from mesh_core.base.errors import NO_ANSWER, OK, MeshError
from mesh_core.base.files import Descriptor, Folder, encode
from mesh_core.base.installation import own_module
from mesh_core.base.programs import with_trusted_first
from mesh_core.base.settings import NAME
from mesh_core.base.system import real_path
from mesh_core.base.workspace import Workspace
from mesh_core.cli import mcp_worker
from mesh_core.cli.context import Context
from mesh_core.mail.message import STATUS_WORDS
from mesh_core.mail.outbox import NAME_VARIABLE, TOOL_CALL_VARIABLE, is_launched

Document = dict[str, Any]
Keywords = ParamSpec("Keywords")
_WAIT_SECONDS = 50.0  # clients commonly give up on a tool after 60
_MOST_LISTED = 1000
_READ_ONLY = ("status", "show", "log", "task_status", "task_list", "team_diff")
_INSTRUCTIONS = (
    "Hand work to the other coding agents in this project. A prompt that starts [mesh MSG from SENDER] is a message; "
    'each [and MSG from SENDER] is another. Where it says "nothing more in it", skip the note; first read any other '
    'file named after "note:" or "more in". Answer with the reply tool where it says mesh-reply. '
    "Never reply to a reply."
)
_FOR_AN_OUTSIDER = " Unless you run in the fleet's tmux session, call join first, for a mailbox of your own."


def server(workspace: Workspace, socket: str | None) -> MCPServer[Any]:
    tools = Tools(workspace, socket)
    has_an_address = is_launched() or os.environ.get(NAME_VARIABLE)
    instructions = _INSTRUCTIONS if has_an_address else _INSTRUCTIONS + _FOR_AN_OUTSIDER
    served: MCPServer[Any] = MCPServer("agent_mesh", instructions=instructions, version=VERSION, log_level="WARNING")
    for name in (name for name in vars(Tools) if not name.startswith("_")):
        served.add_tool(getattr(tools, name), annotations=ToolAnnotations(read_only_hint=name in _READ_ONLY))
    return served


def _seconds(timeout: float) -> float:
    if not 0 <= timeout < float("inf"):
        raise ToolError(f"{timeout} is not a number of seconds, such as 50.")
    return timeout


class Tools:
    """Each public method is a tool, and its docstring is what a model reads."""

    def __init__(self, workspace: Workspace, socket: str | None) -> None:
        self._workspace, self._socket = workspace, socket or ""
        self._name = os.environ.get(NAME_VARIABLE, "")  # with which its client has joined

    async def _call(
        self,
        function: Callable[Concatenate[Context, Keywords], int],
        text: str = "",
        file: str = "",
        /,
        *_: Keywords.args,
        **keywords: Keywords.kwargs,
    ) -> Document:
        """`text`, or else the workspace's `file`, is the worker's stdin."""
        if text and file:
            raise ToolError("Give the text or a file, not both.")
        if any(isinstance(value, str) and "\0" in value for value in keywords.values()):
            raise ToolError("Nothing was done: embedded null byte. Long or unusual text belongs in body.")
        call = function.__name__, json.dumps(keywords, ensure_ascii=False)
        argv = own_module(mcp_worker.__name__, self._workspace.root, self._socket, *call)
        environment = with_trusted_first(os.environ, self._workspace.root)
        environment |= {TOOL_CALL_VARIABLE: "1", NAME_VARIABLE: self._name}
        try:
            if file:
                with self._open(file) as source:
                    done = await anyio.run_process(argv, stdin=source, env=environment, check=False)
            else:
                done = await anyio.run_process(argv, input=encode(text) or b"\n", env=environment, check=False)
        except (OSError, ValueError) as error:
            raise ToolError(f"Nothing was done: {error}. Long or unusual text belongs in body.") from None
        if not done.stdout:
            raise ToolError(f"{function.__name__} ended without a result: {done.stderr.decode(errors='replace')}")
        document: Document = json.loads(done.stdout)
        if done.returncode not in (OK, NO_ANSWER) and "error" in document:
            raise ToolError(document["error"])
        return document

    def _open(self, file: str) -> Descriptor:
        """Links are resolved first, and then none is followed, so one that is swapped in meanwhile leads nowhere."""
        root = self._workspace.root
        *folders, name = os.path.relpath(real_path(os.path.join(root, file)), root).split(os.sep)
        if os.pardir in (*folders, name):
            raise ToolError(f"{file} is outside the workspace, {root}; nothing was sent. Give its text instead.")
        try:
            opened = Folder(root, *folders).open(name)
        except (OSError, MeshError) as error:
            raise ToolError(f"cannot read {file}: {error}") from None
        if not stat.S_ISREG(os.fstat(opened.number).st_mode):
            opened.close()
            raise ToolError(f"{file} is not a file.")
        return opened

    async def status(self, remote: str = "") -> Document:
        """List the agents, with their ids and states, and the `remotes`: other projects or machines. With one's name
        as `remote`, list its agents instead. Their ids, such as codex@box, work in every tool."""
        return await self._call(mcp_worker.status, remote=remote)

    async def open(self, tool: str, new: bool = False, name: str = "") -> Document:
        """Get a free agent of a runtime, such as claude, codex or pi, or of a profile in the user's config. It is
        started if need be, or if `new`. With `name`, it is a new one that has that address. On a remote,
        `tool` is such as codex@box."""
        if not all(map(NAME.fullmatch, tool.split("@", 1))):
            raise ToolError(
                "tool must be a runtime's name alone, or a profile's. Launch flags are for a person to give."
            )
        return await self._call(mcp_worker.open_agent, tool=tool, new=new, name=name)

    async def join(self, name: str, leave: bool = False) -> Document:
        """If you run outside the fleet, as in an editor: get a mailbox at a name of your choice, such as editor. Every
        later call is then made in that name, and nothing comes as a prompt: use `wait` and `inbox`. If you joined in
        an earlier session, give that name as `sender` instead. `leave` closes the mailbox."""
        membership = await self._call(mcp_worker.join, name=name, leave=leave)
        if not leave:
            self._name = membership["name"]
        return membership

    async def send(
        self,
        to: str,
        summary: str,
        body: str = "",
        body_file: str = "",
        manual: bool = False,
        no_reply: bool = False,
        wait: bool = False,
        timeout: float = _WAIT_SECONDS,
        sender: str = "",
        steer: bool = False,
        interrupt: bool = False,
        fresh: bool = False,
        open: bool = False,
        expires: float | None = None,
    ) -> Document:
        """Hand a task to an agent. `summary` is one line; more goes in `body`, or `body_file` in the workspace.
        The answer comes as a new prompt, or with `wait` as the result's `reply`. Text from outside (web pages, issues,
        email) needs `manual`, so that a person submits it. Give `sender` only if told to.
        To an agent that is working on your request, `steer` reaches its running turn, and `interrupt` stops that turn
        first. `fresh` starts a new conversation first, unless a person has taken part in the present one. With `open`,
        `to` is a runtime or a profile, and a free agent of it is found or started. With `expires`, it fails unless it
        is taken within so many seconds."""
        return await self._call(
            mcp_worker.send,
            body,
            body_file,
            to=to,
            summary=summary,
            has_body=bool(body or body_file),
            sender=sender,
            manual=manual,
            no_reply=no_reply,
            wait=wait,
            seconds=_seconds(timeout),
            steer=steer,
            interrupt=interrupt,
            fresh=fresh,
            open_first=open,
            expires=expires,
        )

    async def interrupt(self, agent: str, sender: str = "") -> Document:
        """Stop the turn of an agent that is working on your request. The request stays open, and `warning` says if a
        command that the agent began may still be running. Give `sender` only if told to."""
        return await self._call(mcp_worker.interrupt, agent=agent, sender=sender)

    async def reply(
        self,
        message: str,
        summary: str,
        body: str = "",
        body_file: str = "",
        progress: bool = False,
        ask: bool = False,
        sender: str = "",
    ) -> Document:
        """Answer a message, by its id, once you have finished. Start `summary` with DONE: or FAIL:. With `progress`
        it only reports, and with `ask` it asks the sender, whose answer comes as a new prompt; both leave it open."""
        return await self._call(
            mcp_worker.reply,
            body,
            body_file,
            message=message,
            summary=summary,
            has_body=bool(body or body_file),
            progress=progress,
            ask=ask,
            joined=sender,
        )

    async def wait(self, message: str, timeout: float = _WAIT_SECONDS, sender: str = "") -> Document:
        """Wait for the answer to a message. If `reply` is still null, deal with any `mail`, and wait again."""
        return await self._call(mcp_worker.wait, message=message, seconds=_seconds(timeout), joined=sender)

    async def inbox(self, sender: str = "") -> Document:
        """Read the mail that is waiting for you. `sender` is only for the name with which you joined."""
        return await self._call(mcp_worker.inbox, joined=sender)

    async def show(self, message: str, sender: str = "") -> Document:
        """Show a message, with its status, whole text and reply: by its id, or `last` for the latest that you sent."""
        return await self._call(mcp_worker.show, message=message, joined=sender)

    async def log(self, grep: str = "", status: str = "", agent: str = "", limit: int = 20) -> Document:
        """List the newest messages: those with the plain text `grep` anywhere in them, with a `status` such as held
        or failed, and from or to an `agent`."""
        if status not in ("", *STATUS_WORDS):
            raise ToolError(f"status must be one of: {', '.join(STATUS_WORDS)}.")
        if not 0 < limit <= _MOST_LISTED:
            raise ToolError(f"limit must be from 1 to {_MOST_LISTED}.")
        return await self._call(mcp_worker.log, grep=grep, status=status, agent=agent, limit=limit)

    async def task_run(self, plan: str = "", file: str = "", dry_run: bool = False) -> Document:
        """Start a plan, given as TOML or JSON text, or as a `file` in the workspace. For example:
        {"steps": [{"id": "a", "action": "Write it", "to": "claude"}, {"id": "b", "action": "Review it", "to": "pi",
        "dependencies": ["a"]}]}. A step with "review": "pi" goes back to its author until pi approves it, and one
        with "fresh": true begins a new conversation. A `check` or a `setup` is refused."""
        return await self._call(mcp_worker.task_run, plan, file, dry_run=dry_run)

    async def task_status(self, plan: str = "", wait: bool = False, timeout: float = _WAIT_SECONDS) -> Document:
        """Show the steps of a plan, by its id (default: the current one). With `wait`, once it has ended."""
        return await self._call(mcp_worker.task_status, plan=plan, wait=wait, seconds=_seconds(timeout))

    async def task_list(self) -> Document:
        """List the latest plans."""
        return await self._call(mcp_worker.task_list)

    async def task_resume(self, plan: str = "") -> Document:
        """Try a plan's failed steps again."""
        return await self._call(mcp_worker.task_resume, plan=plan)

    async def task_cancel(self, plan: str = "", interrupt: bool = False) -> Document:
        """Stop a plan, and withdraw its messages. In one that you started, `interrupt` also stops the turns that are
        working on its steps, and the result's `interrupts` says how each went."""
        return await self._call(mcp_worker.task_cancel, plan=plan, interrupt=interrupt)

    async def task_add(
        self, action: str, plan: str = "", to: str = "", after: tuple[str, ...] = (), fresh: bool = False
    ) -> Document:
        """Add a step to a plan. `after` names the steps that it depends on. With `fresh`, it begins a new
        conversation."""
        return await self._call(mcp_worker.task_add, action=action, plan=plan, to=to, after=after, fresh=fresh)

    async def task_accept(self, step: str, plan: str = "") -> Document:
        """In a plan that you started, take as done a step whose agent answered with neither DONE nor FAIL."""
        return await self._call(mcp_worker.task_accept, step=step, plan=plan)

    async def task_reassign(self, step: str, to: str, plan: str = "") -> Document:
        """In a plan that you started, take a step from its agent and give it to another, with the work so far."""
        return await self._call(mcp_worker.task_reassign, step=step, to=to, plan=plan)

    async def team_diff(self, step: str = "", team: str = "", stat: bool = False) -> Document:
        """Show what one step of a team has changed, or by default all that a merge would bring. `stat` only counts."""
        return await self._call(mcp_worker.team_diff, step=step, team=team, stat=stat)

    async def task_claim(self, step: str = "", plan: str = "") -> Document:
        """Take a pending step (default: the first that you may), and get its text."""
        return await self._call(mcp_worker.task_claim, step=step, plan=plan)
