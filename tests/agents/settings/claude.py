from tests.agents.settings import KEY


def variables(url):
    return {
        "ANTHROPIC_BASE_URL": f"{url}/claude",
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


def files(url, workspace):
    return {
        ".claude.json": {
            "hasCompletedOnboarding": True,
            "hasSeenAutoDefaultNudge": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]]},
            "projects": {str(workspace): {"hasTrustDialogAccepted": True}},
        },
        # Auto mode asks the maker's server to judge each command.
        ".claude/settings.json": {"permissions": {"defaultMode": "default"}},
    }
