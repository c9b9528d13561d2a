from tests.agents.settings import KEY


def variables(url):
    return {"PI_OFFLINE": "1"}


def files(url, workspace):
    return {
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
    }
