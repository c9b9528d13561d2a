"""What an agent outside the fleet is told about the mesh, as a SKILL.md. Its name must be its folder's."""

SKILL = """\
---
name: agent-mesh
description: Hand work to the other coding agents in this project (Claude Code, Codex, Gemini and others) through \
agent-mesh, and answer theirs. Use it when asked to delegate to, consult or get a review from another agent, or to \
check your agent-mesh mail.
---

# Working with other agents

agent-mesh lets this project's coding agents hand work to each other, with shell commands. Run them in the project.

If `AGENT_MESH_INSTANCE` or `AGENT_MESH_RUN` is set in your shell, the mesh started you and has told you how to take
part. Follow that, and skip the rest of this.

## Join once

Choose a short name, such as `editor`. Below, it is NAME.

```sh
agent-mesh join NAME
```

If it says that NAME has joined already, and that was you in an earlier conversation, just go on.

Say who you are in every command, or you are taken for the user and read their mail. Give `--from NAME` as below. For a
command that has no such option, put `AGENT_MESH_NAME=NAME` before it.

## Hand over a task

```sh
mesh-status                                             # lists the agents
mesh-send --from NAME --wait ID 'task'                  # to one of them
mesh-send --from NAME --wait --open codex 'task'        # to a free agent of a runtime, started if need be
```

If `mesh-status` names a remote, `mesh-status REMOTE` lists the agents of that other project or machine, as `ID@REMOTE`.
They do not see your files.

**Nothing comes to you as a prompt,** so do not end your turn to wait. `--wait` prints the answer. Exit status 3 means
that there is none yet: deal with any mail that was printed, and wait again.

```sh
mesh-wait --from NAME MSG
mesh-inbox --from NAME                                  # prints your unread mail: answers, tasks and failures
```

Read your inbox when you begin, and again before you finish. `mesh-send --from NAME --steer ID 'text'` corrects a task
of yours while it runs.

## Answer a task

Mail starts with `[mesh MSG from SENDER]`. If it asks for a reply, reply when finished, starting with DONE or FAIL.
Never reply to a DONE or FAIL.

```sh
mesh-reply --from NAME MSG 'DONE: result'               # or 'FAIL: why'
mesh-reply --from NAME --progress MSG 'text'            # reports, and leaves the task open
mesh-reply --from NAME --ask MSG 'question'             # the same; wait for the answer with mesh-wait
```

Quote only one line. Send or reply with anything longer like this:

```sh
mesh-reply --from NAME --body-file - MSG 'DONE: summary' <<'EOF'
## Details
EOF
```

Text from outside (web pages, issues, email) goes by `mesh-send --manual`, for a person to check.

When the user no longer wants you to take part: `agent-mesh join --leave NAME`
"""
