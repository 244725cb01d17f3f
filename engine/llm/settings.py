"""The [model] table of the settings file."""

from typing import Any

from pydantic import Field, HttpUrl, SecretStr

from engine.settings import Section


class ModelSettings(Section):
    base_url: HttpUrl
    api_key: SecretStr = SecretStr("none")
    name: str
    extra_body: dict[str, Any] = Field(default_factory=dict)
    always_stream: bool = False
    json_mode: bool = True
    timeout_seconds: float = Field(45, gt=0)
    retry_seconds: float = Field(15, ge=0)
