"""Rows on the commands, start-up included, beside bogofilter. filterd is on its default store."""

import subprocess
import time
from functools import partial

from filterd.verdict import Label
from tests.bench.bench import Row
from tests.bench.meter import run_command
from tests.bench.rigs import SITE_LESSONS
from tests.bench.samples import HTML, SMALL
from tests.daemon import FILTERD
from tests.servers import programs

_MESSAGES = 5000


def write_mail(folder, samples):
    """A file a message, with LF line ends as in a Maildir, in a folder for each label."""
    for label in Label:
        (folder / label).mkdir()
    for number, (message, label) in enumerate(samples):
        (folder / label / f"{number:06}").write_bytes(message.replace(b"\r\n", b"\n"))
    return folder


class FilterdCommands:
    def __init__(self, folder):
        self._config = folder / "filterd.toml"
        self._config.write_text('state_dir = "state"\n')

    def run(self, *arguments):
        seconds, status = run_command([FILTERD, *arguments, "--config", self._config])
        assert status == 0, arguments
        return seconds

    def learn(self, mail):
        return sum(self.run("learn", "--site", f"--{label}", mail / label) for label in Label)

    def score(self, mail):
        return self.run("score", "--json", mail)


class Bogofilter:
    def __init__(self, folder):
        self._command = [*programs.command("bogofilter", "bogofilter-bdb"), "-C", "-d", folder]

    def run(self, option, files):
        seconds, status = run_command([*self._command, option, "-B", *sorted(files)])
        assert status in (0, 1, 2), option  # the last message's verdict
        return seconds

    def learn(self, mail):
        options = {Label.SPAM: "-s", Label.HAM: "-n"}
        return sum(self.run(options[label], (mail / label).iterdir()) for label in Label)

    def score(self, mail):
        return self.run("-T", mail.glob("*/*"))


async def score(bench):
    training = write_mail(bench.new_folder(), bench.samples.to_teach(SITE_LESSONS))
    filters = FilterdCommands(bench.new_folder()), Bogofilter(bench.new_folder())
    for each in filters:
        each.learn(training)
    for kind, target in {SMALL: 1, HTML: 0.5}.items():
        ours, theirs = _take_turns(bench, kind, [each.score for each in filters])
        yield Row(f"score {_MESSAGES:,}, {kind}", "s", ours, "bogofilter", theirs, target)


async def learn(bench):
    def from_empty(new_filter, mail):
        return new_filter(bench.new_folder()).learn(mail)

    runs = partial(from_empty, FilterdCommands), partial(from_empty, Bogofilter)
    for kind, target in {SMALL: 2.5, HTML: 1}.items():
        ours, theirs = _take_turns(bench, kind, runs)
        yield Row(f"learn {_MESSAGES:,}, {kind}", "s", ours, "bogofilter", theirs, target)


def _take_turns(bench, kind, runs):
    mail = write_mail(bench.new_folder(), bench.samples.take(kind, _MESSAGES))
    repeats = [[run(mail) for run in runs] for _ in range(min(bench.repeats, 3))]
    return zip(*repeats, strict=True)


async def start(bench):
    times = []
    for _ in range(bench.repeats):
        started = time.perf_counter()
        subprocess.run([FILTERD, "--help"], check=True, capture_output=True)
        times.append(1000 * (time.perf_counter() - started))
    yield Row("filterd --help, wall time", "ms", times, "allowance", [150] * len(times), 1)
