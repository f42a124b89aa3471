"""Rows that hold every other command, on a site ten times the size, against itself."""

from tests.bench.bench import Row
from tests.bench.commands import FilterdCommands
from tests.bench.rigs import REPORTS
from tests.bench.samples import SMALL

_USERS = 40
_USER = "user0@example.org"


async def growth(bench):
    usual, tenfold = (_costs(bench, users) for users in (_USERS, 10 * _USERS))
    for name in usual:
        work, against = (
            f"{name}, {10 * _USERS * REPORTS:,} lessons",
            f"{_USERS * REPORTS:,} lessons",
        )
        yield Row(work, "s", [tenfold[name]], against, [usual[name]], 10)


def _costs(bench, users):
    folder = bench.new_folder()
    index = []
    for number, (message, label) in enumerate(bench.samples.take(SMALL, users * REPORTS)):
        user = f"user{number % users}"
        mailbox = folder / "example.org" / user / "Maildir"
        (mailbox / "cur").mkdir(parents=True, exist_ok=True)
        path = mailbox / (".Junk" if label == "spam" else "") / "cur" / f"{number}:2,S"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(message)
        index.append(f"{label} {path.relative_to(folder)} {user}@example.org\n")
    (folder / "index").write_text("".join(index))

    filterd, empty = FilterdCommands(folder), FilterdCommands(bench.new_folder())
    return {
        "eval": filterd.run("eval", folder / "index"),
        "import": filterd.run("import", folder / "{domain}/{user}/Maildir", "--min-age", "0"),
        "explain": filterd.run("explain", "--user", _USER, path),
        "backup": filterd.run("backup", folder / "backup"),
        "restore": empty.run("restore", folder / "backup"),
        "check": filterd.run("check"),
        "user erase": filterd.run("user", "erase", _USER),
    }
