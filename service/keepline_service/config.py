"""The process's settings, from KEEPLINE_* environment variables."""

from pathlib import Path
from typing import Any, Literal

from platformdirs import user_data_path
from pydantic import Field, FilePath, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from keepline_service.errors import SetupError


class Config(BaseSettings):
    """docs/settings.md describes each of these."""

    model_config = SettingsConfigDict(env_prefix="KEEPLINE_", env_ignore_empty=True)

    database_url: SecretStr | None = None
    data_dir: Path = user_data_path("keepline")
    pool_size: int = Field(10, ge=2)

    extractor_model: str = ""
    extractor_base_url: str = ""
    extractor_api_key: SecretStr = SecretStr("")
    extractor_extra_body: dict[str, Any] = {}
    extractor_batch_tokens: int = Field(1800, ge=200)
    extractor_timeout: float = Field(60, gt=0)
    worker_concurrency: int = Field(4, ge=1)
    idle_seconds: float = Field(300, ge=0)
    record_days: float = Field(30, gt=0, le=36_500)

    embedding_model: str = ""
    embedding_base_url: str = ""
    embedding_api_key: SecretStr = SecretStr("")
    recall_timeout: float = Field(1.5, gt=0)

    upstream_base_url: str = Field("", pattern=r"^$|^https?://[^\s/]")
    upstream_api_key: SecretStr = SecretStr("")
    upstream_timeout: float = Field(600, gt=0)

    tokenizers: dict[str, Path] = {}
    cache_mb: int = Field(128, ge=0)
    max_concurrent_calls: int = Field(512, ge=1)

    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    tls_client_ca: FilePath | None = None
    http_hosts: list[str] = []
    otlp_endpoint: str = ""
    log_level: Literal["debug", "info", "warning", "error"] = "info"


def load(**overrides: Any) -> Config:
    try:
        config = Config(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        raise SetupError(f"KEEPLINE_{str(first['loc'][0]).upper()}: {first['msg']}") from None
    except SettingsError as error:
        raise SetupError(f"{error}; it must be JSON") from None
    # Half a TLS setup must not fall back to plain text.
    if (config.tls_cert or config.tls_key or config.tls_client_ca) and not (config.tls_cert and config.tls_key):
        raise SetupError("TLS needs both KEEPLINE_TLS_CERT and KEEPLINE_TLS_KEY")
    return config
