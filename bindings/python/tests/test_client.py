import asyncio
import hashlib
import io
import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import circlegame
import pytest

HIT = hashlib.sha1(b"hunter2").hexdigest()
MISS = "0" * 40


@pytest.fixture
def client(options):
    with circlegame.Client(**options) as client:
        yield client


@pytest.fixture
def silent():
    """A server that takes connections, and says nothing."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener, f"ws://127.0.0.1:{listener.getsockname()[1]}"


def test_an_answer_has_its_details_and_prints_none(client):
    hit, miss = client.password("hunter2"), client.password(b"other")
    assert (bool(hit), hit.value, hit.kind) == (True, 42, "sha1")
    assert (bool(miss), miss.value, miss.kind) == (False, None, None)
    assert repr(hit) == repr(miss)
    dictionary = client.connect()
    assert (dictionary.name, dictionary.kinds) == ("k", ("sha1", "phone"))
    assert dictionary.version == hit.version and dictionary.built_at < dictionary.expires_at


def test_a_batch_keeps_its_order_and_names_a_bad_item_by_its_place(client, without_values):
    for asked in [client, circlegame.Client(**without_values)]:
        answers = asked.query_many(HIT if n % 7 == 0 else MISS for n in range(10_000))
        assert [answer.listed for answer in answers] == [n % 7 == 0 for n in range(10_000)]
    assert client.query_many([]) == []
    items = [HIT.upper(), "secret\udc80", "a.example", MISS.encode()]
    each = client.query_each(items)
    assert [isinstance(it, circlegame.ItemError) for it in each] == [False, True, True, False]
    with pytest.raises(circlegame.ItemError, match="index 1") as caught:
        client.query_many(items)
    assert "secret" not in str(caught.value)
    assert client.query("020 7946 0123", kind="phone", region="GB").listed


def test_a_file_is_hashed_whole_in_each_form(client, tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"hunter2")
    upload = io.BytesIO(b"hunter2")
    upload.read(3)
    assert all(client.file(form) for form in [path, str(path), b"hunter2", upload])
    assert upload.tell() == 3 and not client.file(b"")
    with pytest.raises(circlegame.ItemError, match="No such file"):
        client.file(tmp_path / "missing")
    with pytest.raises(circlegame.UsageError, match="binary"):
        client.file(io.StringIO("hunter2"))
    upload.close()
    with pytest.raises(circlegame.ItemError, match="closed"):
        client.file(upload)
    reader, writer = os.pipe()
    os.close(writer)
    with open(reader, "rb") as pipe, pytest.raises(circlegame.UsageError, match="seek"):
        client.file(pipe)


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        ({"server": "http://a.example"}, circlegame.UsageError, "ws://"),
        ({"server": []}, circlegame.UsageError, "server"),
        ({"provider": "missing.pub"}, circlegame.UsageError, "missing.pub"),
        ({"provider": b"nonsense"}, circlegame.UsageError, "not a circlegame key"),
        ({"policy": b"format = 1"}, circlegame.UsageError, "no identity"),
        ({"allow_simulated": "false"}, circlegame.UsageError, "allow_simulated"),
        ({"timeout": -1}, circlegame.UsageError, "time-out"),
        ({"max_age": float("nan")}, circlegame.UsageError, "option"),
        ({"proxy": "socks4://127.0.0.1:1"}, circlegame.UsageError, "proxy"),
        ({"allow_simulated": False}, circlegame.UntrustedError, "simulated"),
        ({"min_version": 1 << 63}, circlegame.UntrustedError, "too old"),
        ({"name": "other"}, circlegame.UntrustedError, "named"),
    ],
)
def test_a_wrong_option_names_its_cause(options, change, error, cause):
    with pytest.raises(error, match=cause):
        circlegame.Client(**{**options, **change}).query(HIT)


def test_a_wrong_argument_is_an_error(client):
    for call in [
        lambda: client.query_many(HIT),
        lambda: client.query(None),
        lambda: client.password(12),
        lambda: client.file(12),
        lambda: client.query(HIT, kind="sha"),
        lambda: client.close() or client.query(HIT),
    ]:
        with pytest.raises(circlegame.UsageError):
            call()


def test_a_waiting_call_lets_threads_and_signals_run(options, silent):
    listener, url = silent
    held = []

    def interrupt():
        held.append(listener.accept())
        os.kill(os.getpid(), signal.SIGINT)

    # A shell starts a background job with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        circlegame.Client(**{**options, "server": url}).query(HIT)
    held[0][0].close()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_and_its_parent_both_go_on_after_a_fork(options, client):
    stop, seen = threading.Event(), []

    def keep_asking():
        while not stop.is_set():
            seen.append(client.query(HIT).listed)

    thread = threading.Thread(target=keep_asking)
    thread.start()
    try:
        for number in range(30):
            if (child := os.fork()) == 0:
                is_right = False
                try:
                    signal.alarm(20)
                    if number % 3 == 0:
                        client.close()
                        is_right = asyncio.run(circlegame.AsyncClient(**options).query(HIT)).listed
                    else:
                        is_right = client.query(HIT).listed and not client.query(MISS).listed
                finally:
                    os._exit(0 if is_right else 1)
            assert os.waitpid(child, 0)[1] == 0
        assert thread.is_alive()
    finally:
        stop.set()
        thread.join()
    assert seen and all(seen)


def test_asyncio_runs_many_calls_at_once_and_cancels(options, silent):
    async def main():
        async with circlegame.AsyncClient(**options) as client:
            calls = [client.query(HIT if n % 2 else MISS) for n in range(2000)]
            assert [it.listed for it in await asyncio.gather(*calls)] == [False, True] * 1000
            assert (await client.query_many([HIT]))[0] and await client.file(b"hunter2")
            assert isinstance((await client.query_each(["?"]))[0], circlegame.ItemError)
        hung = circlegame.AsyncClient(**{**options, "server": silent[1], "timeout": 0.5})
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(hung.query(HIT), 0.05)
        with pytest.raises(circlegame.UnavailableError):
            await hung.query(HIT)

    asyncio.run(main())


def test_a_program_exits_cleanly_with_calls_under_way(options):
    program = """if True:
        import asyncio, circlegame, sys
        async def main():
            server, key = sys.argv[1:]
            client = circlegame.AsyncClient(server, provider=key, allow_simulated=True)
            await [asyncio.create_task(client.password("a")) for _ in range(200)][0]
        asyncio.run(main())"""
    for _ in range(20):
        words = [sys.executable, "-c", program, options["server"], options["provider"]]
        assert subprocess.run(words, timeout=60).returncode == 0


def test_the_django_validator_refuses_what_is_breached_or_unchecked(options, silent, monkeypatch):
    import django
    from django.conf import settings
    from django.contrib.auth import password_validation
    from django.core.exceptions import ValidationError

    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "examples")
    settings.configure()
    django.setup()

    def verdict(password, **more):
        entry = {"NAME": "django_validator.BreachedPasswordValidator", "OPTIONS": options | more}
        validators = password_validation.get_password_validators([entry])
        try:
            password_validation.validate_password(password, password_validators=validators)
        except ValidationError as error:
            return error.error_list[0].code
        return "good"

    assert [verdict(it) for it in ["hunter2", "rare"]] == ["password_breached"] * 2
    assert verdict("unheard of") == verdict("rare", min_count=2) == "good"
    assert verdict("unheard of", server=silent[1], timeout=0.2) == "password_unchecked"
