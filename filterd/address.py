"""Who an address is: every spelling, alias and login name of a person leads to one model."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from filterd.config import Users
from filterd.errors import ConfigError, InputError

MAX_PART = 255  # characters on each side of the @; a longer part is cut and ends in its hash
MAX_ALIAS_DEPTH = 100

_ENTRY = re.compile(r'((?:"[^"]*"|[^\s:"])+)(?:\s*:\s*|\s+)([^\s:=>,;-].*|:include:.*)')
_TARGET = re.compile(r'(?:"[^"]*"|[^\s,"])+')
# As people paste them: "Bob <bob@example.org>", or a list.
_MORE_THAN_AN_ADDRESS = re.compile(r'^\s*+(?:"[^"]*"\s*<|[^"<@]+<[^<>@]*@|[^"@]+@[^"@]+@)')
_COMMENT = re.compile(r"(?:^|\s)#.*")


class Directory:
    """The people whom this site serves. It keeps nothing about the addresses that it is asked."""

    def __init__(self, users: Users) -> None:
        self._domains = tuple(_domain_setting(domain) for domain in users.domains)
        self._local_domains = frozenset(self._domains)
        self._aliases = _read_aliases(users.aliases) if users.aliases else {}
        for alias in self._aliases:
            if len(list(self._chain(*_split(alias)))) > MAX_ALIAS_DEPTH:
                raise ConfigError(f'{users.aliases}: "{alias}" leads into a loop; remove one line')
        self._opted_out = {self._opt_out_setting(address) for address in users.opt_out}

    def model_for(self, address: str) -> str | None:
        """None where the address is outside the domains, or its owner has opted out."""
        name = self.owner_of(address)
        return None if name in self._opted_out else name

    def require(self, address: str) -> str:
        """Like model_for, but raises InputError that says why there is no model."""
        if not _split(address)[0] or _MORE_THAN_AN_ADDRESS.search(address):
            raise InputError(
                f"{address[:MAX_PART]!r} is no address; write one like bob@example.org"
            )
        name = self.owner_of(address)
        if name in self._opted_out:
            raise InputError(f"{name} has opted out; to change that, edit users.opt_out")
        if name:
            return name
        raise InputError(
            f"{canonical(address)} is outside the local domains; "
            "check the spelling, or add the domain to users.domains"
        )

    def owner_of(self, address: str) -> str | None:
        """The last local name that the address leads to, whether or not they have opted out."""
        owner = None
        for local, domain in self._chain(*_split(address)):
            if local and (domain in self._local_domains or not self._domains):
                owner = _join(_without_detail(local), domain)
        return owner

    def _chain(self, local: str, domain: str) -> Iterator[tuple[str, str]]:
        """An address and each one that it leads to. A loop ends just past the greatest depth."""
        for _ in range(MAX_ALIAS_DEPTH + 1):
            yield local, domain
            following = self._follow(local, domain)
            if following == (local, domain):
                return
            local, domain = following

    def _follow(self, local: str, domain: str) -> tuple[str, str]:
        if self._aliases:
            # The order of Postfix's virtual(5).
            for key in local, _without_detail(local), "":
                if target := self._aliases.get(_join(key, domain)):
                    following = (target[0] or local, target[1] or self._home_of(target[0]))
                    if following != (local, domain):
                        return following
                    break
        return local, domain or "".join(self._domains[:1])

    def _home_of(self, login: str) -> str:
        return "" if login in self._aliases else "".join(self._domains[:1])

    def _opt_out_setting(self, address: str) -> str:
        if not _split(address)[0] or _MORE_THAN_AN_ADDRESS.search(address):
            raise ConfigError(f"users opt_out: {address!r} names nobody; write one whole address")
        return self.owner_of(address) or canonical(address)


def canonical(address: str) -> str:
    """One spelling for all the spellings of an address, before any alias is followed."""
    local, domain = _split(address)
    return _join(_without_detail(local), domain)


def _split(address: str) -> tuple[str, str]:
    """The local part and the domain, each in its one spelling. A login name has no domain."""
    address = address.strip(" \t\r\n<>")
    if address.startswith("@"):  # RFC 5321 section 4.1.1.3: a source route is ignored
        address = address.partition(":")[2] or address
    local, at, domain = address.lower().rpartition("@")
    if not at:
        local, domain = domain, ""
    if '"' in local:  # RFC 5322 section 3.2.4: the quotes are no part of the name
        local = local.replace('"', "").strip(" <>")
    if not address.isascii():
        local = unicodedata.normalize("NFC", local)
        if not domain.isascii() and len(domain) <= MAX_PART:
            domain = _ascii_domain(domain)
    return _fit(local), _fit(domain.rstrip(". <>"))


@lru_cache(maxsize=1024)
def _ascii_domain(domain: str) -> str:
    import idna  # its tables take longer to load than most commands take to start

    try:
        return idna.encode(domain, uts46=True).decode()
    except UnicodeError:
        return domain


def _fit(part: str) -> str:
    if not part.isprintable():
        part = part.encode("unicode_escape").decode().lower()
    if len(part) > MAX_PART:
        part = part[: MAX_PART - 32] + hashlib.sha256(part.encode()).hexdigest()[:32]
    return part


def _without_detail(local: str) -> str:
    return local.partition("+")[0] or local


def _join(local: str, domain: str) -> str:
    return f"{local}@{domain}" if domain else local


def _domain_setting(text: str) -> str:
    local, domain = _split("@" + text.strip().removeprefix("@"))
    if local or not re.fullmatch(r"[\w-]+(\.[\w-]+)*", domain, re.ASCII):
        raise ConfigError(f'users domains: {text!r} is no domain; write one like "example.org"')
    return domain


def _read_aliases(path: Path) -> dict[str, tuple[str, str]]:
    """Read the text form of Postfix's virtual(5) or aliases(5)."""
    aliases: dict[str, tuple[str, str]] = {}
    for number, line in _logical_lines(path):
        entry = _ENTRY.fullmatch(line)
        if not entry or not line.isprintable():
            raise ConfigError(
                f"{path}: line {number}: write an alias, a space and its owner's address"
            )
        alias, targets = _split(entry[1]), _TARGET.findall(entry[2])
        # A list, a command or a file is no one person, so such an alias keeps its own model.
        is_person = len(targets) == 1 and not targets[0].lstrip('"').startswith(("|", "/", ":"))
        target = _split(targets[0].removeprefix("\\")) if is_person else alias
        aliases.setdefault(_join(*alias), target)  # as in postmap, the first entry counts
    return aliases


def _logical_lines(path: Path) -> list[tuple[int, str]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}; check users.aliases") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: not UTF-8 text; name the map's source, in UTF-8") from None
    entries: list[tuple[int, list[str]]] = []
    margin = 0
    for number, line in enumerate(text.split("\n"), 1):
        words, indent = _COMMENT.sub("", line).split(), len(line) - len(line.lstrip())
        if words and entries and indent > margin and _is_unfinished(entries[-1][1], words):
            entries[-1][1].extend(words)
        elif words:
            margin = indent
            entries.append((number, words))
    return [(number, " ".join(words)) for number, words in entries]


def _is_unfinished(entry: list[str], indented: list[str]) -> bool:
    """Whether an indented line continues the entry above, or is a whole entry of its own."""
    is_whole = len(indented) > 1 and "," not in indented[0] + indented[1][0]
    return len(entry) == 1 or entry[-1].endswith((",", ":")) or not is_whole
