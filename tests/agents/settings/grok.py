from tests.agents.settings import KEY


def variables(url):
    return {"GROK_DISABLE_AUTOUPDATER": "1", "SCRIPTED_KEY": KEY}


def files(url, workspace):
    return {
        ".grok/config.toml": f"""
[models]
default = "scripted"

[model.scripted]
model = "scripted"
base_url = "{url}/grok/v1"
env_key = "SCRIPTED_KEY"
context_window = 200000
"""
    }
