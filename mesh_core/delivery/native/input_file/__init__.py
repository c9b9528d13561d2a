"""A channel for a TUI that reads prompts from one file and logs its events to another, as Qwen Code does.

    bridge ── stdin and stdout ──▶ plugin ── {channel}/input.jsonl ──▶ TUI
                                     ▲                                  │
                                     └────── {channel}/events.jsonl ────┘

- The pane's process is the TUI itself. The plugin is a process beside it, and ends with it.
- The log tells of each prompt, but not of a turn's end or of a menu. So the screen and the signals give the state.
- The input file could also answer an approval. Only prompts are ever written to it.
"""
