"""The settings of a Postfix on this machine that would bounce, loop or bypass filtered mail."""

import pwd
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filterd.admin.doctor.finding import Finding, fine, problem, warning
from filterd.admin.doctor.network import Offers, reaches
from filterd.admin.doctor.permissions import WRITE, may
from filterd.config import Config, Endpoint, Listener

# Each setting that can lead to filterd, and the one that lists the recipients who exist there.
_ROUTES = {
    "virtual_transport": "virtual_mailbox_maps",
    "mailbox_transport": "local_recipient_maps",
    "local_transport": "local_recipient_maps",
    "relay_transport": "relay_recipient_maps",
    "content_filter": None,
}


@dataclass(frozen=True, slots=True)
class Postfix:
    main: dict[str, str]
    # By NAME/TYPE: main.cf with master.cf's -o on top. The program is under process_name.
    services: dict[str, dict[str, str]]


def check(config: Config, offers: Offers) -> Iterator[Finding]:
    proxies = [listener for listener in config.listeners if listener.next_hop]
    if not proxies:
        return
    if not (postconf := shutil.which("postconf")):
        yield fine("postfix", "not examined, as postconf is not on the PATH")
        return
    try:
        postfix = _read(postconf)
    except (OSError, subprocess.SubprocessError) as error:
        yield warning("postfix", f"postconf fails: {error}", "Run postfix check, and mend that.")
        return
    routes = [(each, *route) for each in proxies for route in _routes_to(each, postfix)]
    if not routes:
        yield warning(
            "postfix",
            "none of its transport settings names filterd (transport maps are not read)",
            f"Set virtual_transport, mailbox_transport or content_filter to {proxies[0].listen}.",
        )
    for listener, setting, sender, transport in routes:
        yield fine("postfix", f"{setting} sends mail to {listener.listen}")
        yield from _check_recipients(setting, sender, listener)
        yield from _check_limits(config, postfix.main, offers.get(listener))
        yield from _check_client(listener, postfix.services.get(f"{transport}/unix", postfix.main))
        if setting == "content_filter":
            yield from _check_reinjection(listener, sender, postfix)


def _read(postconf: str) -> Postfix:
    def lines(options: str) -> list[str]:
        done = subprocess.run([postconf, options], capture_output=True, timeout=30, check=True)
        return done.stdout.decode(errors="replace").splitlines()

    def settings(options: str) -> dict[str, str]:
        pairs = (line.partition("=") for line in lines(options))
        return {name.strip(): value.strip() for name, _, value in pairs}

    main = settings("-x")
    services = {
        f"{name}/{kind}": main | {"process_name": program}
        for name, kind, _, _, _, _, _, program, *_ in map(str.split, lines("-M"))
    }
    for name, value in settings("-Px").items():
        service, _, setting = name.rpartition("/")
        services[service][setting] = value
    return Postfix(main, services)


def _routes_to(listener: Listener, postfix: Postfix) -> Iterator[tuple[str, dict[str, str], str]]:
    """Each setting that names the listener, the settings around it, and its transport."""
    for setting in _ROUTES:
        for settings in (postfix.main, *postfix.services.values()):
            transport, _, destination = settings.get(setting, "").partition(":")
            endpoint = _endpoint(destination, postfix.main["queue_directory"])
            if endpoint and reaches(endpoint, listener.endpoint):
                yield setting, settings, transport
                break


def _endpoint(destination: str, queue: str) -> Endpoint | None:
    if destination.startswith("unix:"):
        return Endpoint(path=str(Path(queue, destination.removeprefix("unix:"))))
    if place := re.fullmatch(r"(?:inet:)?\[?(.+?)\]?:(\d+)", destination):
        return Endpoint(place[1], int(place[2]))
    return None


def _check_recipients(
    setting: str, settings: dict[str, str], listener: Listener
) -> Iterator[Finding]:
    maps = _ROUTES[setting]
    verifies = any("reject_unverified_recipient" in value for value in settings.values())
    if maps and not settings[maps] and not verifies:
        yield warning(
            "postfix",
            f"{maps} is empty, so mail for unknown users is accepted and then bounced",
            f"List the mailboxes in {maps}, or use reject_unverified_recipient.",
        )
    if listener.endpoint.path and Path(listener.endpoint.path).exists():
        with suppress(KeyError, PermissionError):
            owner = pwd.getpwnam(settings["mail_owner"])
            if not may(owner.pw_uid, WRITE, Path(listener.endpoint.path)):
                yield problem(
                    "postfix",
                    f"its user, {owner.pw_name}, may not connect to {listener.listen}",
                    "Set the listener's socket_group to Postfix's group.",
                )


def _check_limits(
    config: Config, main: dict[str, str], offered: dict[str, str] | None
) -> Iterator[Finding]:
    if offered is not None and main["smtputf8_enable"] != "no" and "smtputf8" not in offered:
        yield warning(
            "postfix",
            "it accepts SMTPUTF8 mail, which will bounce because the next hop lacks SMTPUTF8",
            "Run postconf smtputf8_enable=no.",
        )
    most = config.limits.message_bytes
    if (size := (offered or {}).get("size", "")).isdigit() and int(size):
        most = min(most, int(size))
    accepted = main["message_size_limit"]
    if accepted.isdigit() and not 0 < int(accepted) <= most:
        yield warning(
            "postfix",
            f"it accepts messages of over {most:,} bytes, which will then bounce",
            f"Run postconf message_size_limit={most}, or raise limits.message_bytes "
            "and the next hop's limit.",
        )


def _check_client(listener: Listener, client: dict[str, str]) -> Iterator[Finding]:
    protocol = client.get("process_name")
    if protocol in ("smtp", "lmtp") and protocol != listener.protocol:
        yield problem(
            "postfix",
            f"it speaks {protocol.upper()} to {listener.listen}, which expects "
            f"{listener.protocol.upper()}",
            f'Set the listener\'s protocol to "{protocol}".',
        )
    if relay := client.get(f"{listener.protocol}_fallback_relay"):
        yield warning(
            "postfix",
            f"while filterd is down, mail goes to {relay} with any forged verdict header intact",
            f"Empty {listener.protocol}_fallback_relay, so that mail waits in the queue.",
        )
    if client.get(f"{listener.protocol}_line_length_limit") != "0":
        yield warning(
            "postfix",
            "it folds long lines on their way to filterd, which breaks signatures",
            f"Give its transport -o {listener.protocol}_line_length_limit=0 in master.cf.",
        )


def _check_reinjection(
    listener: Listener, sender: dict[str, str], postfix: Postfix
) -> Iterator[Finding]:
    if "no_address_mappings" in sender["receive_override_options"]:
        yield warning(
            "postfix",
            "no_address_mappings comes before the filter, so filterd sees aliases and not people",
            "Move it to the receive_override_options of the smtpd that takes filtered mail.",
        )
    for name, settings in postfix.services.items():
        place = name.removesuffix("/inet")
        host, _, port = place.rpartition(":")
        port = {"smtp": "25", "submission": "587"}.get(port, port)
        if place == name or not port.isdigit():
            continue
        smtpd = Endpoint(host.strip("[]") or "0.0.0.0", int(port))
        if reaches(listener.hop.endpoint, smtpd) and settings["content_filter"]:
            yield problem(
                "loop",
                f"the next hop {listener.hop} sends mail to the content filter again",
                f"Run postconf -P {name}/content_filter=",
            )
