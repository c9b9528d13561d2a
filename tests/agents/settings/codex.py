import json

from tests.agents.settings import KEY


def variables(url):
    return {"SCRIPTED_KEY": KEY}


def files(url, workspace):
    return {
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
"""
    }
