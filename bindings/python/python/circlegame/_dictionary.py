"""What a client has verified about a dictionary."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

_EPOCH = datetime.fromtimestamp(0, timezone.utc)
_LAST_SECOND = (datetime.max.replace(tzinfo=timezone.utc) - _EPOCH) // timedelta(seconds=1)


@dataclass(frozen=True)
class Dictionary:
    """What a dictionary's signed header says. Of several shards, it is the first one's."""

    name: str
    version: int
    built_at: datetime
    expires_at: datetime | None
    entries: int
    kinds: tuple[str, ...]
    """The kinds of item that it can answer for."""
    fpr_bits: int
    """An item that is not listed reads as listed at most once in 2 ** fpr_bits times."""


def from_json(text: str) -> Dictionary:
    fields = json.loads(text)
    return Dictionary(
        name=fields["name"],
        version=fields["version"],
        built_at=_moment(fields["builtAt"]),
        expires_at=None if fields["expiresAt"] is None else _moment(fields["expiresAt"]),
        entries=fields["entries"],
        kinds=tuple(fields["kinds"]),
        fpr_bits=fields["fprBits"],
    )


def _moment(seconds: int) -> datetime:
    return _EPOCH + timedelta(seconds=min(seconds, _LAST_SECOND))
