"""Each runtime's settings in the scratch HOME: signed in, trusting the workspace, approvals as shipped."""

import json
from pathlib import Path

KEY = "dummy-key-for-the-scripted-model"


def variables(url: str) -> dict[str, str]:
    return {
        "ANTHROPIC_BASE_URL": f"{url}/claude",
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "GEMINI_API_KEY": KEY,
        "GEMINI_MODEL": "gemini-2.5-flash",
        "GOOGLE_GEMINI_BASE_URL": f"{url}/gemini",
        "GROK_DISABLE_AUTOUPDATER": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "PI_OFFLINE": "1",
        "SCRIPTED_KEY": KEY,
    }


def files(url: str, workspace: Path) -> dict[str, str]:
    """The text of each file, by its path under HOME."""
    documents = {
        ".claude.json": {
            "hasCompletedOnboarding": True,
            "hasSeenAutoDefaultNudge": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]]},
            "projects": {str(workspace): {"hasTrustDialogAccepted": True}},
        },
        # Auto mode asks the maker's server to judge each command.
        ".claude/settings.json": {"permissions": {"defaultMode": "default"}},
        ".pi/agent/models.json": {
            "providers": {
                "lab": {
                    "baseUrl": f"{url}/pi",
                    "api": "anthropic-messages",
                    "apiKey": KEY,
                    "models": [{"id": "scripted"}],
                }
            }
        },
        ".pi/agent/settings.json": {"defaultProvider": "lab", "defaultModel": "scripted"},
        ".gemini/settings.json": {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
        },
        ".gemini/trustedFolders.json": {str(workspace): "TRUST_FOLDER"},
        ".hermes/config.yaml": {  # JSON is YAML too
            "model": {
                "provider": "custom",
                "default": "scripted",
                "base_url": f"{url}/hermes/v1",
                "api_key": KEY,
                "context_length": 200_000,
            },
            "security": {"tirith_enabled": False},  # a scanner that it would have to download
        },
        ".config/opencode/opencode.json": {
            "autoupdate": False,
            "model": "lab/scripted",
            "provider": {
                "lab": {
                    "npm": "@ai-sdk/openai-compatible",
                    "options": {"baseURL": f"{url}/opencode/v1", "apiKey": KEY},
                    "models": {"scripted": {}},
                }
            },
        },
    }
    return {path: json.dumps(document, indent=2) for path, document in documents.items()} | {
        ".codex/config.toml": f"""
model = "scripted"
model_provider = "lab"
check_for_update_on_startup = false

[model_providers.lab]
name = "lab"
base_url = "{url}/codex/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"

[projects.{json.dumps(str(workspace), ensure_ascii=False)}]
trust_level = "trusted"
""",
        ".grok/config.toml": f"""
[models]
default = "scripted"

[model.scripted]
model = "scripted"
base_url = "{url}/grok/v1"
env_key = "SCRIPTED_KEY"
context_window = 200000
""",
    }
