from tests.agents.settings import KEY


def files(url, workspace):
    return {
        ".qwen/settings.json": {
            "security": {"auth": {"selectedType": "openai", "apiKey": KEY, "baseUrl": f"{url}/qwen/v1"}},
            # As shipped, it tries again for 40 minutes after a 429.
            "model": {"name": "scripted", "generationConfig": {"maxRetries": 0}},
            "general": {"enableAutoUpdate": False},
            # As shipped, a model approves commands. Its ripgrep is made executable by an install script.
            "tools": {"approvalMode": "default", "useRipgrep": False},
            "permissions": {"allow": ["Bash(sleep *)", "Bash(true)"]},
            "memory": {"enableManagedAutoMemory": False},  # it would give the model a second task after each turn
        }
    }
