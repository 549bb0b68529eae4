"""The blocking client."""

from collections.abc import Iterable
from typing import IO

from ._base import BaseClient, Outcome, Source, hash_file, only
from ._core import Answer
from ._dictionary import Dictionary, from_json


class Client(BaseClient):
    """Asks a server, which it has attested itself. Make one, and keep it.

    Many threads can use it at once, and a call releases the GIL. After a fork, the child makes
    connections of its own. Every failure raises a `circlegame.Error`.
    """

    def query(
        self, item: str | bytes, *, kind: str | None = None, region: str | None = None
    ) -> Answer:
        """Asks about a hash, a name, a URL, an address, a phone number or a text.

        Its kind is told by its form and by the dictionary, unless `kind` gives it. With a `region`
        such as "GB", a phone number may be in that country's national form.
        """
        return only(self._look_up([item], kind, region).wait())

    def query_many(
        self, items: Iterable[str | bytes], *, kind: str | None = None, region: str | None = None
    ) -> list[Answer]:
        """Asks about many items at once. It raises ItemError if any cannot be asked about."""
        answers: list[Answer] = self._look_up(items, kind, region, all_or_none=True).wait()
        return answers

    def query_each(
        self, items: Iterable[str | bytes], *, kind: str | None = None, region: str | None = None
    ) -> list[Outcome]:
        """Like `query_many`, but such an item gets its ItemError in place of an answer."""
        outcomes: list[Outcome] = self._look_up(items, kind, region).wait()
        return outcomes

    def password(self, password: str | bytes) -> Answer:
        """Asks about a password, exactly as it is. Its value is often a breach count."""
        return only(self._core.password(password).wait())

    def file(self, file: Source | IO[bytes]) -> Answer:
        """Asks about a file: a path, its contents, or a binary file object. It opens no archive."""
        return only(self._core.file(hash_file(file)).wait())

    def connect(self) -> Dictionary:
        """Connects now if need be, and fails at once if the server cannot be reached.

        The server can time what follows, so do not call it just before you ask about a file.
        """
        return from_json(self._core.ready().wait())

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
