"""The executor on a loopback Dask cluster."""

import pytest

from wildfire_gis import InputError, execution, executor


@pytest.mark.slow
def test_run_tasks_reports_cluster_without_workers(monkeypatch, caplog):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(executor, "WORKER_TIMEOUT_SECONDS", 0.1)
    monkeypatch.setattr(executor, "POLL_INTERVAL_SECONDS", 0.05)
    options = {"host": "127.0.0.1", "protocol": "tcp", "processes": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, **options) as cluster, execution(scheduler=cluster.scheduler_address):
        with pytest.raises(InputError, match=r"had no workers.*dask worker tcp://127\.0\.0\.1"):
            list(executor.run_tasks(abs, [-1], "Testing"))
        assert "has no workers" in caplog.text
        monkeypatch.setattr(executor, "WORKER_TIMEOUT_SECONDS", 60)
        cluster.scale(1)
        assert list(executor.run_tasks(abs, [-1, -2], "Testing")) == [1, 2]


@pytest.mark.parametrize("threads", [0, 1.5, "2"])
def test_execution_rejects_invalid_thread_count(threads):
    with pytest.raises(InputError, match="whole number of 1 or more"), execution(threads=threads):
        pass
