"""What the blocking client and the asyncio client share: their options and their inputs."""

import io
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import IO, TypeAlias

from . import _core
from ._core import Answer
from ._errors import ItemError, UsageError

Source: TypeAlias = str | os.PathLike[str] | bytes
"""A file's path, or as bytes, its contents."""

Outcome: TypeAlias = Answer | ItemError

_NO_FILE = "a file is a path, its contents as bytes, or a binary file object"


class BaseClient:
    def __init__(
        self,
        server: str | Iterable[str],
        *,
        provider: Source | Iterable[Source],
        policy: Source | Iterable[Source] | None = None,
        name: str | None = None,
        min_version: int | None = None,
        max_age: float | None = None,
        allow_simulated: bool = False,
        token: str | None = None,
        ca_file: Source | None = None,
        proxy: str | None = None,
        timeout: float = 30,
        connect_timeout: float | None = None,
        keep_alive: bool = True,
    ) -> None:
        """Checks the options. It connects at the first call, so the server may still be down.

        Args:
            server: A ws:// or wss:// URL, or one for each shard.
            provider: Each `.pub` file whose key may sign the dictionary. For this and the other
                files, give a path, or the contents as bytes.
            policy: Each file that lists trusted applications to accept.
            name: The dictionary's name. The default is the name in the first key.
            min_version: Refuses a dictionary whose version is lower.
            max_age: Refuses a dictionary that was built more seconds ago.
            allow_simulated: Accepts a server that no hardware protects. Its host can read every
                query.
            token: The server's bearer token.
            ca_file: Certificate authorities in PEM to trust for wss://, besides the platform's.
            proxy: socks5://HOST:PORT or http://HOST:PORT.
            timeout: The seconds that a call may take, with all its retries.
            connect_timeout: A limit for connecting alone. `timeout` then counts only the rest.
            keep_alive: Whether to ping the server while idle.
        """
        settings = {
            "servers": _each(server),
            "providers": [_read("key", source) for source in _each(provider)],
            "policies": [_read("policy", source) for source in _each(policy)],
            "authorities": [_read("authority", source) for source in _each(ca_file)],
            "name": name,
            "min_version": min_version,
            "max_age": max_age,
            "allow_simulated": allow_simulated,
            "token": token,
            "proxy": proxy,
            "timeout": timeout,
            "connect_timeout": connect_timeout,
            "no_keep_alive": not keep_alive,
        }
        try:
            encoded = json.dumps(settings, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise UsageError(f"an option is no plain string or number: {error}") from None
        self._core = _core.Client(encoded)

    def close(self) -> None:
        """Closes the connections, once the calls that are under way have ended."""
        self._core.close()

    def _look_up(
        self,
        items: Iterable[str | bytes],
        kind: str | None,
        region: str | None,
        *,
        all_or_none: bool = False,
    ) -> _core.Call:
        # Its letters would each be asked about, and be clear.
        if isinstance(items, str | bytes):
            raise UsageError("give a list of items, or call query() for one")
        return self._core.look_up(
            items if type(items) is list else list(items), kind, region, all_or_none
        )


def _each(given: Source | Iterable[Source] | None) -> list[Source]:
    if isinstance(given, Iterable) and not isinstance(given, str | bytes):
        return list(given)
    return [] if given is None else [given]


def _read(what: str, source: Source) -> str:
    try:
        contents = source if isinstance(source, bytes) else Path(source).read_bytes()
        return contents.decode("utf-8-sig")
    except (OSError, TypeError, ValueError) as error:
        raise UsageError(f"cannot read the {what}: {error}") from None


def hash_file(file: Source | IO[bytes]) -> _core.FileHasher:
    hasher = _core.FileHasher()
    try:
        if isinstance(file, bytes):
            hasher.update(file)
        elif isinstance(file, str | os.PathLike):
            with open(file, "rb") as stream:
                _hash_stream(stream, hasher)
        elif hasattr(file, "read") and not isinstance(file, io.TextIOBase):
            _hash_stream(file, hasher)
        else:
            raise UsageError(_NO_FILE)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "it is closed, or is no binary file"
    else:
        return hasher
    # Out here, since the error above holds the file's name or its contents.
    raise ItemError(f"cannot read the file: {cause}")


def _hash_stream(stream: IO[bytes], hasher: _core.FileHasher) -> None:
    # What has been read already would otherwise be left out, and the rest would be clear.
    try:
        position = stream.tell()
        stream.seek(0)
    except (AttributeError, OSError):
        raise UsageError("a file object must be able to seek; give its bytes instead") from None
    while (block := stream.read(1 << 20)) != b"":
        if not isinstance(block, bytes):
            raise UsageError(_NO_FILE)
        hasher.update(block)
    stream.seek(position)


def only(outcomes: list[Outcome]) -> Answer:
    if isinstance(outcomes[0], ItemError):
        raise outcomes[0]
    return outcomes[0]
