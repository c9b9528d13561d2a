from tests.agents.settings import KEY


def variables(url):
    return {
        "COPILOT_OFFLINE": "true",
        "COPILOT_PROVIDER_BASE_URL": f"{url}/copilot/v1",
        "COPILOT_PROVIDER_API_KEY": KEY,
        "COPILOT_MODEL": "scripted",
    }


def files(url, workspace):
    return {".copilot/config.json": {"trustedFolders": [str(workspace)]}}
