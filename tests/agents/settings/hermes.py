from tests.agents.settings import KEY


def files(url, workspace):
    return {
        ".hermes/config.yaml": {  # JSON is YAML too
            "model": {
                "provider": "custom",
                "default": "scripted",
                "base_url": f"{url}/hermes/v1",
                "api_key": KEY,
                "context_length": 200_000,
            },
            "security": {"tirith_enabled": False},  # a scanner that it would have to download
        }
    }
