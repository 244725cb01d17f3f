"""The settings file. The environment overrides it: XINGLIN_WECOM__APP__SECRET is `secret` under [wecom.app]."""

import tomllib
from pathlib import Path
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError
from yarl import URL

from bot.channels.official import OfficialSettings
from bot.channels.robot.connection import RobotSettings
from bot.channels.wecom.app import AppSettings
from bot.channels.wecom.kf import KfSettings
from engine.clock import DEFAULT_ZONE
from engine.errors import UserError
from engine.files.tables import read_text
from engine.llm.model import ModelSettings
from engine.people.staff import Role
from engine.settings import Limits, Section
from engine.turn.speech import SpeechSettings
from skills.trial.settings import TrialSettings

PLAIN_WORDS = {"extra_forbidden": "unknown setting", "missing": "must be set"}


def _only_an_origin(url: str) -> str:
    address = URL(url)
    if address.scheme not in ("http", "https") or not address.host or address.raw_path_qs != "/":
        raise ValueError("must be an address without a path, such as https://xinglin.example.org")
    return str(address.origin())


Origin = Annotated[str, AfterValidator(_only_an_origin)]


class ServerSettings(Section):
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8080
    public_url: Origin | None = None  # where staff reach the console
    timezone: ZoneInfo = ZoneInfo(DEFAULT_ZONE)
    drain_seconds: float = Field(25, gt=0)


class Address(Section):
    url: SecretStr


class EmbeddedSettings(Section):
    channel: str = "conda-forge"


class RetentionSettings(Section):
    days: int | None = Field(None, ge=1, le=36_500)


class WeComSettings(Section):
    app: AppSettings | None = None
    robot: RobotSettings | None = None
    kf: KfSettings | None = None

    @model_validator(mode="after")
    def _kf_has_an_app(self) -> Self:
        if self.kf and not self.app:
            raise ValueError("[wecom.kf] needs [wecom.app], whose token and callback it uses")
        return self


class WeChatSettings(Section):
    official: OfficialSettings | None = None


class McpServer(Section):
    about: str = Field(pattern=r"^\w", max_length=60)  # what it is for, in words that the model and the staff read
    url: SecretStr | None = None
    headers: dict[str, SecretStr] = {}
    command: list[str] = []
    env: dict[str, SecretStr] = {}
    tools: dict[Role, list[Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,40}$")]]] = {}
    cues: list[Annotated[str, Field(min_length=1)]] = []
    trusted: bool = False
    timeout_seconds: float = Field(15, gt=0, le=60)

    @model_validator(mode="after")
    def _has_one_way_in(self) -> Self:
        if bool(self.url) == bool(self.command):
            raise ValueError("needs either url or command")
        return self

    @property
    def allowed(self) -> set[str]:
        return {name for names in self.tools.values() for name in names}


class McpSettings(Section):
    servers: dict[Annotated[str, Field(pattern=r"^[a-z0-9]{1,16}$")], McpServer] = {}


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="XINGLIN_", env_nested_delimiter="__", hide_input_in_errors=True)

    server: ServerSettings = ServerSettings()
    database: Address | None = None
    redis: Address | None = None
    embedded: EmbeddedSettings = EmbeddedSettings()
    model: ModelSettings | None = None
    speech: SpeechSettings | None = None
    wecom: WeComSettings = WeComSettings()
    wechat: WeChatSettings = WeChatSettings()
    trial: TrialSettings = TrialSettings()
    mcp: McpSettings = McpSettings()
    retention: RetentionSettings = RetentionSettings()
    limits: Limits = Limits()

    _folder: Path = Path()

    @property
    def folder(self) -> Path:
        """What a relative path in the file is relative to."""
        return self._folder

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @model_validator(mode="after")
    def _servers_go_together(self) -> Self:
        if self.redis and not self.database:
            raise ValueError("[redis] needs [database]; leave out both for the embedded servers")
        return self


def load_settings(path: Path | None) -> Settings:
    """Without a file: the defaults and the environment."""
    source = path.name if path else "environment"
    try:
        settings = Settings(**tomllib.loads(read_text(path)) if path else {})
    except (tomllib.TOMLDecodeError, SettingsError) as error:
        raise UserError(f"{source}: {error}") from error
    except ValidationError as error:
        # A misspelt key is both unknown and missing; the misspelling says more.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        problem = PLAIN_WORDS.get(first["type"], first["msg"].removeprefix("Value error, "))
        raise UserError(": ".join(filter(None, [source, ".".join(map(str, first["loc"])), problem]))) from error
    settings._folder = path.absolute().parent if path else Path.cwd()
    return settings
