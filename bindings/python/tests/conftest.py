"""A real server. CIRCLEGAME names the command."""

import hashlib
import os
import re
import subprocess

import pytest


@pytest.fixture(scope="session")
def options(tmp_path_factory):
    yield from serve(tmp_path_factory.mktemp("server"), "--value count")


@pytest.fixture
def without_values(tmp_path):
    yield from serve(tmp_path, "")


def serve(folder, flags):
    def command(words):
        return [os.environ["CIRCLEGAME"], *words.split()]

    rows = [("hunter2", 42), ("rare", 1)]
    lines = [f"{hashlib.sha1(text.encode()).hexdigest()},{count}" for text, count in rows]
    (folder / "list.csv").write_text("\n".join(["sha1,count", *lines, ""]))
    (folder / "phones.txt").write_text("+44 20 7946 0123\n")
    build = f"build list.csv phones.txt {flags} --purpose any --key k.key --output k.cgd"
    for words in ["keygen k", build]:
        subprocess.run(command(words), cwd=folder, check=True)
    serving = command("serve k.cgd --listen 127.0.0.1:0")
    with subprocess.Popen(serving, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        url = next(found[0] for line in server.stderr if (found := re.search(r"ws://\S+", line)))
        yield {"server": url, "provider": folder / "k.pub", "allow_simulated": True}
        server.kill()
