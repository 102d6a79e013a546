"""`up` and the commands around it, as processes."""

import json
import os
import shutil
import signal

from changegate.setup.examples import write_example
from tests.support.processes import changegate, is_alive, quicken, up
from tests.support.running import eventually


def answer(folder, *arguments):
    done = changegate(folder, *arguments, "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def test_a_change_outlives_kill_9_and_a_backup_runs_beside_its_original(tmp_path):
    first, restored = tmp_path / "first", tmp_path / "restored"
    write_example("shop", first)
    quicken(first)
    with up(first) as shop:
        change_id = shop.submit()
        plan = shop.until(change_id, "waiting").plan
        shop.kill_everything()
    shutil.copytree(first, restored)

    with up(first) as shop, up(restored) as copy:
        assert not set(shop.addresses.values()) & set(copy.addresses.values())
        done = answer(first, "approve", change_id, "--plan", plan, "--by", "approver")
        assert (done["stage"], done["tests"]["after"]["passed"]) == ("proposed", 7)
        assert (shop.branches(), copy.branches()) == ([done["branch"]], [])

        assert copy.approve(change_id).stage == "proposed"

        assert answer(first, "doctor")["ok"]
        assert shop.http.get("/healthz").json()["status"] == "ok"
        metrics = shop.http.get("/metrics").text
        assert 'changegate_changes{stage="proposed"} 1.0' in metrics and "temporal_request" in metrics
        lines = [json.loads(line) for line in (shop.state / "logs/worker.log").read_text().splitlines()]
        assert any(line.get("change") == change_id for line in lines)

        worker = shop.pids()["worker"]
        os.kill(worker, signal.SIGKILL)
        eventually(lambda: shop.pids()["worker"] != worker)
        pids = [*shop.pids().values(), *copy.pids().values()]

    assert (shop.process.returncode, copy.process.returncode) == (0, 0)
    assert not any(map(is_alive, pids))
    assert not (shop.state / "addresses.json").exists()
