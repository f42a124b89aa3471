"""Start the workers, replace one that dies, swap them all on SIGHUP, and stop them on SIGTERM."""

import logging
import multiprocessing
import os
import resource
import signal
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from filterd import __version__
from filterd.address import Directory
from filterd.config import Config, load_config
from filterd.daemon.files import prepare_files
from filterd.daemon.shared_metrics import vacate_seat
from filterd.daemon.signals import SIGNALS, STOP_SIGNALS, notify
from filterd.daemon.sockets import Sockets
from filterd.daemon.worker import Orders, work
from filterd.errors import ConfigError, FilterdError
from filterd.logs import log, start_logging

_RESTART_SECONDS = 1  # the least time between starts of a worker that keeps dying
_forking = multiprocessing.get_context("fork")


@dataclass(slots=True)
class _Worker:
    orders: Orders
    process: BaseProcess
    channel: Connection
    started: float
    retired: bool = False

    def wait_until_serving(self) -> None:
        try:
            error = self.channel.recv()
        except (EOFError, OSError):
            error = FilterdError("a worker died as it started; see the lines above")
        if error:
            raise error

    def retire(self) -> None:
        """It finishes the work in flight, and is not replaced."""
        self.retired = True
        self.process.terminate()


class Supervisor:
    def __init__(self, config_path: Path | None) -> None:
        self._config_path = config_path
        self._config: Config | None = None
        self._sockets = Sockets()
        self._seats: dict[int, _Worker] = {}

    def run(self, config: Config) -> None:
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        signal.signal(signal.SIGCHLD, lambda *_: None)  # or some systems discard it
        try:
            self._switch_to(config)
            listeners = ",".join(f"{one.protocol}={one.listen}" for one in config.listeners)
            log("ready", version=__version__, listeners=listeners, http=config.http.listen)
            notify("READY=1")
            while (received := signal.sigwait(SIGNALS)) not in STOP_SIGNALS:
                if received == signal.SIGHUP:
                    self._reload()
                self._replace_the_dead()
            log("stopping")
        finally:
            notify("STOPPING=1")
            self._stop()

    def _reload(self) -> None:
        notify(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")
        try:
            self._switch_to(load_config(self._config_path))
            log("reloaded")
        except (FilterdError, OSError) as error:
            log("reload-refused", logging.ERROR, cause=error)
        notify("READY=1")

    def _switch_to(self, config: Config) -> None:
        """Retire the old workers once all the new ones serve, or else retire the new."""
        losers = new = list[_Worker]()
        old = list(self._seats.values())
        try:
            self._sockets.open(config)
            token, directory = prepare_files(config), Directory(config.users)
            # A store may be down, but a mistyped one must not take the place of one that works.
            moving = self._config and self._config.store_url != config.store_url
            refuse_on = (FilterdError,) if moving else (ConfigError,)
            for number in range(config.workers):
                new.append(self._start(Orders(config, token, directory, number == 0, refuse_on)))
            for worker in new:
                worker.wait_until_serving()
            self._config, losers = config, old
            _log_as(config)
        finally:
            for worker in losers:
                worker.retire()
            self._sockets.close_all_but(self._config)

    def _start(self, orders: Orders) -> _Worker:
        seat = next(seat for seat in count() if seat not in self._seats)
        ours, theirs = _forking.Pipe()

        def become_worker() -> None:
            # Each worker learns of our death from its channel, so nobody else may hold our end.
            for channel in ours, *(worker.channel for worker in self._seats.values()):
                channel.close()
            _log_as(orders.config)
            work(orders, seat, self._sockets, theirs)

        process = _forking.Process(target=become_worker)
        with theirs:
            process.start()
        self._seats[seat] = _Worker(orders, process, ours, time.monotonic())
        return self._seats[seat]

    def _replace_the_dead(self) -> None:
        for seat, worker in list(self._seats.items()):
            if worker.process.is_alive():
                continue
            del self._seats[seat]
            with suppress(OSError):
                vacate_seat(seat)
            if not worker.retired:
                log("worker-died", logging.ERROR, status=worker.process.exitcode)
                time.sleep(max(0, worker.started + _RESTART_SECONDS - time.monotonic()))
                self._replace(seat, worker)

    def _replace(self, seat: int, dead: _Worker) -> None:
        """Where that fails, another SIGCHLD brings us back here."""
        try:
            self._start(replace(dead.orders, refuse_on=())).wait_until_serving()
        except (FilterdError, OSError) as error:
            log("worker-failed", logging.ERROR, cause=error)
            if isinstance(error, OSError):  # there was no process or file to spare
                self._seats[seat] = replace(dead, started=time.monotonic())
                os.kill(os.getpid(), signal.SIGCHLD)

    def _stop(self) -> None:
        self._sockets.close_all_but(None)
        for worker in self._seats.values():
            worker.retire()
        for worker in self._seats.values():
            worker.process.join()


def _log_as(config: Config) -> None:
    start_logging(config.log.format == "json", config.log.level)
