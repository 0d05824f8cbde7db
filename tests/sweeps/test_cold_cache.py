"""Many processes that start at once on an empty cache."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import simt
from simt.support.paths import cached_bytes

ROOT = Path(__file__).parents[2]
RACER = """
import hashlib, sys, time
import simt
from simt.support.paths import cached_bytes

def slow_build():
    with open("builds", "a") as log:
        log.write("x")
    time.sleep(0.3)
    return bytes(range(256)) * 4096

print(flush=True)
sys.stdin.read()
assert cached_bytes("engine", "stand-in", slow_build) == bytes(range(256)) * 4096
print(hashlib.sha256(simt.build("scale.cpp", include_dirs=["include"])).hexdigest())
"""
DOOMED = """
import os
from simt.support.paths import cached_bytes
cached_bytes("engine", "stand-in", lambda: os._exit(9))
"""


def start(script, cache):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "SIMT_CACHE_DIR": str(cache)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes)


def test_racing_processes_build_once_and_all_get_whole_files(project, tmp_path):
    racers = [start(RACER, tmp_path / "cache") for _ in range(4)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()
    digests = [racer.stdout.read().strip() for racer in racers]
    assert [racer.wait() for racer in racers] == [0] * 4
    assert digests == [hashlib.sha256(simt.build("scale.cpp", include_dirs=["include"])).hexdigest()] * 4
    assert Path("builds").read_text() == "x"


def test_a_builder_that_dies_leaves_neither_a_file_nor_a_lock(tmp_path, monkeypatch):
    with start(DOOMED, tmp_path) as doomed:
        assert doomed.wait() == 9
    monkeypatch.setenv("SIMT_CACHE_DIR", str(tmp_path))
    assert cached_bytes("engine", "stand-in", lambda: b"whole") == b"whole"
