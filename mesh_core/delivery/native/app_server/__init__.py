"""A channel for a TUI that can run against an app server of its own, as Codex's can.

    TUI ── WebSocket, on {channel}/socket ──▶ relay ── stdin and stdout ──▶ app server
                                                └──── stdin and stdout ──▶ bridge

- The pane's process is the TUI itself, so keys, signals and its exit status are as without a channel.
- The relay passes every message on, and adds requests of its own. It answers none, so an approval is the person's.
- It stands between the two because only the TUI's own requests say which thread is on show.
- The server has no socket. It ends when its stdin closes, which happens however the TUI or the relay ends.
"""
