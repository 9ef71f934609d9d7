"""Real worker processes: local ones, and those of a Dask scheduler on loopback."""

import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import LocalCluster

import bayes_est as be
from bayes_est.many_fits import fit_many as many
from bayes_est.runtime import scheduler
from bayes_est.runtime import workers as parallel
from bayes_est.runtime.scheduler import connect
from bayes_est.runtime.workers import parallel_map
from tests.processes import sends_ctrl_c


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # With no dashboard the scheduler still serves health pages, by default on every interface.
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, scheduler_kwargs=quiet, **options) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def client(cluster):
    with connect(cluster.scheduler_address) as client:
        yield client


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"g": np.tile(np.arange(12), 50), "x": rng.normal(size=600)})
    frame["kind"] = np.where(frame.index >= 570, "early", rng.choice(["mid", "tall"], 600))
    return frame.assign(y=frame.x + rng.normal(size=12)[frame.g] + rng.normal(size=600))


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    dd.from_pandas(table, npartitions=4).to_parquet(folder)
    return folder


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.02)


def killing_once(marker):
    """A function that ends the first worker that calls it, as a power cut would."""
    parent = os.getpid()

    def kill():
        if os.getpid() != parent and not marker.exists():
            marker.touch()
            os._exit(9)

    return kill


@pytest.mark.slow
def test_partitions_on_a_cluster_agree_with_memory_and_with_local_cores(client, table, folder):
    formula = "y ~ scale(x) + kind + (1 | g)"
    ours = be.fit(formula, folder, client=client, seed=1).summary()
    pd.testing.assert_frame_equal(ours, be.fit(formula, folder, seed=1).summary(), check_exact=True)
    theirs = be.fit(formula, table, seed=2).summary()
    assert (abs(ours.lms - theirs.lms) <= 4 * np.hypot(ours.mcse, theirs.mcse)).all()
    held = client.persist(dd.read_parquet(folder))
    for data in (folder, held):
        found = be.mle("y ~ x + kind", data, client=client).table
        pd.testing.assert_frame_equal(found, be.mle("y ~ x + kind", table).table, rtol=1e-9)
    with pytest.raises(be.BayesEstError, match=r"part\.0\.parquet.*Unknown column 'z'"):
        be.mle("y ~ z", folder, client=client)


@pytest.mark.slow
def test_many_fits_depend_on_the_seed_alone(client, table):
    here = be.fit_many("y ~ x", table, "g", seed=1, workers=1).summary()
    for where in ({"client": client}, {"workers": 2}):
        there = be.fit_many("y ~ x", table, "g", seed=1, **where).summary()
        pd.testing.assert_frame_equal(there, here, check_exact=True)


@pytest.mark.slow
def test_a_worker_killed_during_many_fits_loses_nothing(client, table):
    expected = be.fit_many("y ~ x", table, "g", seed=1, draws=2000, workers=1).summary()
    address, victim = next(iter(client.run(os.getpid).items()))
    with ThreadPoolExecutor(1) as thread:
        fits = thread.submit(be.fit_many, "y ~ x", table, "g", seed=1, draws=2000, client=client)
        wait_until(lambda: any("_run" in key for key in client.processing()[address]))
        psutil.Process(victim).kill()
        pd.testing.assert_frame_equal(fits.result().summary(), expected, check_exact=True)


@pytest.mark.slow
def test_a_worker_killed_during_a_pass_loses_nothing(client, table, tmp_path):
    kill = killing_once(tmp_path / "killed")

    def fragile(part):
        if 400 in part.index:
            kill()
        return part

    frame = dd.from_pandas(table[["x", "y"]], npartitions=6)
    found = be.mle("y ~ x", frame.map_partitions(fragile, meta=frame._meta), client=client)
    assert (tmp_path / "killed").exists()
    pd.testing.assert_frame_equal(found.table, be.mle("y ~ x", frame).table, check_exact=True)


def test_order_progress_and_the_earliest_error(client):
    for where in ({"client": client}, {"workers": 1}):
        steps = []
        found = parallel_map(
            lambda f, x: f(x), range(300), shared=str, advance=steps.append, **where
        )
        assert (found, sum(steps)) == ([str(x) for x in range(300)], 300)
        assert parallel_map(pow, [], **where) == []
        with pytest.raises(ValueError, match="'first'"):
            parallel_map(lambda _, x: int(x), ["1", "first", "second"], **where)


def test_work_leaves_this_process_only_when_that_pays(monkeypatch):
    assert set(parallel_map(lambda _, x: os.getpid(), range(3))) == {os.getpid()}
    monkeypatch.setattr(parallel, "START_SECONDS", 0.0)
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    found = parallel_map(lambda _, x: (x, os.getpid()), range(6))
    assert [x for x, _ in found] == list(range(6))
    assert found[0][1] == os.getpid() != found[-1][1]
    assert not psutil.pid_exists(found[-1][1])


def test_a_local_worker_that_dies_once_loses_nothing(tmp_path):
    kill = killing_once(tmp_path / "killed")
    assert parallel_map(lambda _, x: kill() or x, range(6), workers=2) == list(range(6))


@pytest.mark.slow
def test_an_item_that_always_kills_its_local_worker_is_the_only_one_lost():
    def work(_, x):
        return os._exit(9) if x == 3 else x

    found = parallel_map(work, range(130), workers=2, lost=str)
    assert found == [parallel.KILLED if x == 3 else x for x in range(130)]
    with pytest.raises(be.BayesEstError, match="ended abruptly"):
        parallel_map(work, [3, 4], workers=2)


@pytest.mark.slow
def test_a_group_that_always_kills_its_dask_worker_is_the_only_failure(
    cluster, client, table, monkeypatch
):
    fit_group = many.fit_group

    def fragile(shared, group):
        return os._exit(9) if len(group[0]) == 49 else fit_group(shared, group)

    rows = table[table.g < 4].drop(index=2)
    expected = be.fit_many("y ~ x", rows, "g", seed=1, workers=1).summary().drop(2)
    monkeypatch.setattr(many, "fit_group", fragile)
    monkeypatch.setattr(parallel, "_batch_length", lambda *_: 2)
    monkeypatch.setattr(cluster.scheduler, "allowed_failures", 0)
    with pytest.warns(be.ConvergenceWarning, match="3 of 4 groups are ok"):
        fits = be.fit_many("y ~ x", rows, "g", seed=1, client=client)
    assert fits.failures["reason"].to_dict() == {2: parallel.KILLED}
    np.testing.assert_array_equal(fits.summary(), expected)


@pytest.mark.slow
def test_many_fits_inside_a_daemonic_worker(client, table):
    task = partial(be.fit_many, "y ~ x", table, "g", seed=1, workers=2)
    expected = task(workers=1).summary()
    assert client.submit(task).result().summary().equals(expected)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(task).summary().equals(expected)


@pytest.mark.slow
def test_an_unguarded_script_with_its_own_family(tmp_path):
    (tmp_path / "script.py").write_text("""
import multiprocessing; multiprocessing.set_start_method("spawn")
import bayes_est as be, pymc as pm
own = be.Family("own", [be.Parameter("mu")], lambda mu: pm.Normal.dist(mu, 1))
table = {"y": [1, 2, 3, 7, 8, 9], "g": list("aaabbb")}
print(be.fit_many("y ~ 1", table, "g", family=own, workers=2).summary().mle.round(6).tolist())
""")
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert done.stdout == "[2.0, 8.0]\n", done.stderr


@sends_ctrl_c
def test_ctrl_c_leaves_no_workers(tmp_path):
    script = """
import os, pathlib, signal, time
from bayes_est.runtime.workers import parallel_map
signal.signal(signal.SIGINT, signal.default_int_handler)
wait = lambda _, x: (pathlib.Path(str(os.getpid())).touch(), time.sleep(300))
parallel_map(wait, range(9), workers=2)
"""
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "text": True, "process_group": 0}
    with subprocess.Popen([sys.executable, "-c", script], **options) as child:
        wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
        os.killpg(child.pid, signal.SIGINT)
        complaint = child.communicate(timeout=120)[1]
    assert complaint.count("Traceback") == 1
    assert not any(psutil.pid_exists(int(path.name)) for path in tmp_path.iterdir())


def test_connecting_without_a_scheduler_or_without_dask(monkeypatch):
    monkeypatch.setattr(scheduler, "ANSWER_SECONDS", 0.3)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        with pytest.raises(be.BayesEstError, match="No Dask scheduler answers"), connect(address):
            pass
        with pytest.raises(be.BayesEstError, match="certificates"), connect(f"tls{address[3:]}"):
            pass
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(be.BayesEstError, match=r"bayes-est\[dask\]"), connect(address):
            pass
