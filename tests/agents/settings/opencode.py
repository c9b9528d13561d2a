from tests.agents.settings import KEY


def variables(url):
    return {"OPENCODE_DISABLE_MODELS_FETCH": "1"}


def files(url, workspace):
    return {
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
        }
    }
