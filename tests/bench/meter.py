"""Measure the CPU time of other processes."""

import os
import subprocess
import time

import psutil


def cpu_seconds(processes):
    """Of these processes and all their descendants, every thread included."""
    roots = [psutil.Process(process.pid) for process in processes]
    family = [*roots, *(child for root in roots for child in root.children(recursive=True))]
    # The id that Linux's clock_getcpuclockid gives. /proc counts only in steps of 10 ms.
    return sum(time.clock_gettime(~member.pid << 3 | 2) for member in family)


def run_command(words, **options):
    """Run a command to its end. Gives the CPU seconds that it took, and its exit status."""
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, **options)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_utime + usage.ru_stime, process.returncode


def redis_bytes(redis):
    """What the data takes, with the allocator's rounding and without clients' buffers."""
    info = dict(line.split(":", 1) for line in redis.cli("info", "memory").split() if ":" in line)
    return int(info["used_memory"]) - int(info["mem_clients_normal"])
