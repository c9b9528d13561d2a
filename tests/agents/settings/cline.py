from tests.agents.settings import KEY

PROVIDER = "openai-compatible"


def variables(url):
    return {"CLINE_NO_AUTO_UPDATE": "1", "CLINE_DISABLE_CLINE_PASS_NOTICE": "1"}  # or it opens with an offer


def files(url, workspace):
    settings = {"provider": PROVIDER, "apiKey": KEY, "model": "scripted", "baseUrl": f"{url}/cline/v1"}
    return {
        ".cline/data/settings/providers.json": {
            "version": 1,
            "lastUsedProvider": PROVIDER,
            "providers": {
                PROVIDER: {"settings": settings, "updatedAt": "2026-01-01T00:00:00.000Z", "tokenSource": "manual"}
            },
        }
    }
