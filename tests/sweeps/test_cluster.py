"""A real Dask scheduler and real workers, on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from distributed import LocalCluster

import simt
from simt.engine.native import loader
from simt.support.paths import _cache_folder
from simt.sweeps.cluster import DaskPool
from simt.sweeps.work import simulate
from tests.sweeps.project import column, cycles_alone, sweep

ROOT = Path(__file__).parents[2]
WORKER = """
import asyncio, sys
from distributed import Worker

async def main():
    options = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    async with Worker(sys.argv[1], nthreads=int(sys.argv[2]), local_directory=".", **options) as worker:
        await worker.finished()

asyncio.run(main())
"""
KILLER = "import os; print(end='x', file=open({!r}, 'a'), flush=True); os._exit(1)"


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def cluster():
    # Dask serves its health page even with no dashboard, by default on every interface.
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=0, host="127.0.0.1", protocol="tcp://", dashboard_address=None, scheduler_kwargs=quiet
    ) as cluster:
        yield cluster


@pytest.fixture
def start_worker(cluster, tmp_path):
    processes = []

    def start(threads):
        home = tmp_path / f"worker{len(processes)}"
        # Its cache holds only the engine, which is slow to compile.
        loader.load_engine()
        engine = _cache_folder("engine") / loader._cache_key()
        (home / "cache/engine").mkdir(parents=True)
        shutil.copy(engine, home / "cache/engine")
        command = [sys.executable, "-c", WORKER, cluster.scheduler_address, str(threads)]
        environment = {**os.environ, "PYTHONPATH": str(ROOT), "SIMT_CACHE_DIR": str(home / "cache")}
        processes.append(subprocess.Popen(command, cwd=home, env=environment))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def test_workers_need_none_of_the_users_files_and_one_can_be_lost(project, tmp_path, cluster, start_worker):
    rounds = [1, 2, 3, 4]
    alone = [cycles_alone(params={"rounds": n}) for n in rounds]
    tasks, out = cluster.scheduler.tasks, tmp_path / "t.csv"
    with ThreadPoolExecutor() as thread:
        result = thread.submit(sweep, params={"rounds": rounds}, scheduler=cluster.scheduler_address, out=out)
        try:
            wait_until(lambda: len(tasks) == len(rounds) or result.done())
            os.chdir(tmp_path)
            shutil.rmtree(project)
            doomed = start_worker(threads=1)
            wait_until(lambda: any(task.processing_on for task in list(tasks.values())) or result.done())
            doomed.kill()
            assert not result.done()
            survivor = start_worker(threads=2)
            assert column(result.result(120), "cycles") == alone
            sockets = psutil.Process().net_connections() + psutil.Process(survivor.pid).net_connections()
            assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
        finally:
            cluster.close()  # or a failure would wait for the sweep
    assert column(simt.open_sweep(out), "cycles") == alone
    assert [folder.name for folder in (tmp_path / "worker1/cache").iterdir()] == ["engine"]


def test_a_point_that_kills_its_worker_is_lost_after_three_deaths(
    project, cluster, start_worker, monkeypatch
):
    log, submit = project / "deaths", DaskPool.submit
    monkeypatch.setattr(DaskPool, "submit", lambda pool, *_: submit(pool, exec, KILLER.format(str(log))))
    with ThreadPoolExecutor() as thread:
        result = thread.submit(sweep, scheduler=cluster.scheduler_address)
        try:
            while not result.done():
                worker = start_worker(threads=1)
                wait_until(lambda worker=worker: worker.poll() is not None or result.done())
        finally:
            cluster.close()
    assert column(result.result(), "status") == ["lost"]
    assert log.read_text() == "xxx"


def test_a_sweep_stops_when_its_scheduler_goes(project, cluster):
    with ThreadPoolExecutor() as thread:
        result = thread.submit(sweep, scheduler=cluster.scheduler_address)
        try:
            wait_until(lambda: cluster.scheduler.tasks or result.done())
        finally:
            cluster.close()
        with pytest.raises(simt.SimtError, match="the scheduler has gone"):
            result.result(120)


def test_an_address_where_nothing_listens_is_reported(project, monkeypatch):
    monkeypatch.setattr("simt.sweeps.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as silent, pytest.raises(simt.SimtError, match="cannot reach the scheduler"):
        silent.bind(("127.0.0.1", 0))
        sweep(scheduler=f"127.0.0.1:{silent.getsockname()[1]}")


def test_a_worker_with_another_simt_refuses_to_simulate():
    with pytest.raises(simt.SimtError, match="another version of simt"):
        simulate("another digest", b"")


def test_without_dask_the_error_names_the_extra(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(simt.SimtError, match=r"simt\[dask\]"):
        sweep(scheduler="tcp://127.0.0.1:0")
