"""`mesh-open TOOL -- FLAGS`."""


def test_flags_reach_the_runtime_as_written_after_the_configs(mesh):
    mesh.configure(runtimes={"codex": {"flags": ["--search"]}})
    flags = ["--model", "a b", "--json", "--help", "$(touch x); #{pane_id} '", "--"]

    assert mesh.open("codex", "--", *flags).start["argv"][-7:] == ["--search", *flags]


def test_an_agent_is_reused_only_for_the_same_flags(mesh):
    def opened(*flags):
        agent = mesh.json("open", "codex", "--", *flags)
        return agent["ordinal"], agent["reused"]

    assert [opened("--model", "x"), opened(), opened("--model", "y")] == [(0, False), (1, False), (2, False)]
    assert [opened("--model", "x"), opened()] == [(0, True), (1, True)]
    mesh.configure(runtimes={"codex": {"flags": ["--search"]}})
    assert opened() == (3, False)


def test_a_hand_started_agent_is_not_taken_for_one_with_flags(mesh):
    mesh.start_by_hand("codex", "Codex")

    assert not mesh.json("open", "codex", "--", "--model", "x")["reused"]
    assert mesh.json("open", "codex")["reused"]


def test_an_agent_may_not_pass_flags(mesh):
    launched, by_hand = mesh.open("claude"), mesh.start_by_hand("pi", "Pi")
    elsewhere = mesh.another_project("other").workspace

    for caller, where in ((launched, mesh.workspace), (by_hand, mesh.workspace), (launched, elsewhere)):
        refused = caller.run("mesh-open", "--workspace", where, "codex", "--", "--yolo")
        assert refused.code == 1
        assert "can switch approvals off" in refused.err
    assert mesh.stage.all("codex") == []
