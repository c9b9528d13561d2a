from tests.agents.settings import KEY


def variables(url):
    # As shipped, it tries a failed request again for ever.
    return {"KILO_DISABLE_MODELS_FETCH": "1", "KILO_TELEMETRY_LEVEL": "off", "KILO_SESSION_RETRY_LIMIT": "2"}


def files(url, workspace):
    return {
        ".config/kilo/kilo.json": {
            "autoupdate": False,
            "model": "lab/scripted",
            "enabled_providers": ["lab"],
            "snapshot": False,  # on a busy machine, it would ask whether to go on with one
            # To a config with no rule for commands, it would add one that allows them all.
            "permission": {"bash": {"sleep *": "allow", "true": "allow"}},
            "provider": {
                "lab": {
                    "npm": "@ai-sdk/openai-compatible",
                    "options": {"baseURL": f"{url}/kilo/v1", "apiKey": KEY},
                    "models": {"scripted": {}},
                }
            },
        }
    }
