"""The options that say where the data is, shared by `serve` and the commands that work on the database."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from store.settings import read_settings


def with_settings(command: Callable[..., Any]) -> Callable[..., Any]:
    """Pass the command its `settings`: the file's, under what the options and the environment say."""

    @click.option("--data", metavar="DIR", envvar="DRIFTLOG_DATA", help="The folder for SQLite, the key and the token.")
    @click.option("--database", metavar="URL", envvar="DRIFTLOG_DATABASE", help="PostgreSQL in place of SQLite.")
    @click.option("--config", metavar="FILE", envvar="DRIFTLOG_CONFIG", type=Path, help="A TOML file of settings.")
    @functools.wraps(command)
    def wrapped(data: str | None, database: str | None, config: Path | None, **options: Any) -> Any:
        settings = read_settings(config)
        folder = str(Path(data).expanduser().absolute()) if data else settings.data
        return command(replace(settings, data=folder, database=database or settings.database), **options)

    return wrapped
