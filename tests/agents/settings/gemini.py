from tests.agents.settings import KEY


def variables(url):
    return {"GEMINI_API_KEY": KEY, "GEMINI_MODEL": "gemini-2.5-flash", "GOOGLE_GEMINI_BASE_URL": f"{url}/gemini"}


def files(url, workspace):
    return {
        ".gemini/settings.json": {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
        },
        ".gemini/trustedFolders.json": {str(workspace): "TRUST_FOLDER"},
    }
