"""What could take the supervisor down, or keep it from replacing a worker."""

import json
import resource
import signal
from pathlib import Path

import psutil

from tests.daemon import Daemon, wait_until
from tests.integration.daemon.processes import running
from tests.mail import make_mail

HAM = make_mail("ham")


def test_a_worker_that_cannot_be_started_is_tried_again(tmp_path, mail):
    with Daemon(tmp_path, mail.listener) as daemon:
        supervisor = psutil.Process(daemon.process.pid)
        usual = supervisor.rlimit(resource.RLIMIT_NOFILE)
        supervisor.rlimit(resource.RLIMIT_NOFILE, (3, usual[1]))
        daemon.workers()[0].kill()
        wait_until(lambda: "worker-failed" in daemon.log() or daemon.process.poll())
        supervisor.rlimit(resource.RLIMIT_NOFILE, usual)
        mail.verdict_on(HAM)


def test_a_reload_with_no_room_for_new_workers_leaves_the_old(tmp_path, mail):
    with Daemon(tmp_path, mail.listener) as daemon:
        supervisor = psutil.Process(daemon.process.pid)
        few = supervisor.num_fds() + 2
        supervisor.rlimit(resource.RLIMIT_NOFILE, (few, few))
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "reload-refused" in daemon.log() or daemon.process.poll())
        mail.verdict_on(HAM)


def test_a_reload_onto_a_store_that_does_not_answer_is_refused(tmp_path, mail):
    with Daemon(tmp_path, mail.listener) as daemon:
        daemon.configure(f'{mail.listener}[store]\nurl = "unix://{tmp_path}/mistyped"')
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "event=reload" in daemon.log())
        assert "reload-refused" in daemon.log()
        assert mail.verdict_on(HAM).startswith("unsure")


def test_a_worker_is_replaced_though_the_store_has_changed_format(tmp_path, mail, redis_server):
    with Daemon(tmp_path, f'{mail.listener}[store]\nurl = "{redis_server.url}"') as daemon:
        redis_server.cli("hset", "filterd:site", "format", json.dumps({"version": 99}))
        daemon.workers()[0].kill()
        wait_until(lambda: "upgrade filterd" in daemon.log())
        assert "worker-failed" not in daemon.log()
        assert mail.verdict_on(HAM).startswith("unscored")


def test_a_worker_is_replaced_though_the_alias_map_has_gone(tmp_path, mail):
    aliases = tmp_path / "aliases"
    aliases.write_text("sales@example.org alice@example.org\n")
    with Daemon(tmp_path, f'{mail.listener}[users]\naliases = "aliases"') as daemon:
        daemon.http("POST", "/v1/users/alice@example.org/feedback?label=ham", HAM)
        aliases.unlink()
        daemon.workers()[0].kill()
        wait_until(lambda: "worker-died" in daemon.log())
        assert "model=user" in mail.verdict_on(HAM, "sales@example.org")


def test_it_starts_on_unreadable_counts_and_rebuilds_them(tmp_path, mail, redis_server):
    daemon = Daemon(tmp_path, f'{mail.listener}[store]\nurl = "{redis_server.url}"')
    daemon.run("learn", "--ham", "--user", "alice@example.org", "-", input=HAM)
    redis_server.cli("hset", "filterd:site", "head", "junk")
    with daemon:
        wait_until(lambda: "model=user" in mail.verdict_on(HAM))


def test_a_start_removes_the_metrics_that_a_crash_left_and_no_others(tmp_path):
    def metrics_folder(daemon):
        paths = [Path(file.path) for file in daemon.workers()[0].open_files()]
        return next(path.parent for path in paths if "filterd-metrics" in str(path))

    with Daemon(tmp_path / "a") as living, Daemon(tmp_path / "b") as crashing:
        left = metrics_folder(crashing)
        workers = crashing.workers()
        crashing.kill()
        wait_until(lambda: not any(map(running, workers)))
        crashing.start()
        assert metrics_folder(living).exists() and not left.exists()
