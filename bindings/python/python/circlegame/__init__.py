"""Ask whether an item is on a list, while the server learns neither the question nor the answer.

client = circlegame.Client("wss://passwords.example", provider="passwords.pub", policy="sgx.toml")
if client.password("hunter2").listed:
    ...
"""

from ._asyncio import AsyncClient
from ._blocking import Client
from ._core import Answer
from ._dictionary import Dictionary
from ._errors import Error, ItemError, UnavailableError, UntrustedError, UsageError

__all__ = [
    "Answer",
    "AsyncClient",
    "Client",
    "Dictionary",
    "Error",
    "ItemError",
    "UnavailableError",
    "UntrustedError",
    "UsageError",
]
