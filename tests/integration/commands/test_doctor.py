"""The doctor, on real servers that are set up well and badly."""

import os
import ssl
from pathlib import Path

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Sink

from tests.daemon import free_port
from tests.servers.dovecot import Dovecot
from tests.servers.mail_host import MailHost
from tests.servers.postfix import Postfix

DEPLOY = Path(__file__).parents[3] / "deploy/postfix"


@pytest.fixture(autouse=True)
def no_postfix_of_this_host(monkeypatch):
    folders = [each for each in os.get_exec_path() if not Path(each, "postconf").exists()]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))


def listener(protocol, listen, next_hop, more=""):
    return (
        f'[[listener]]\nprotocol = "{protocol}"\nlisten = "{listen}"\n'
        f'next_hop = "{next_hop}"\n{more}\n'
    )


def complaints(site, topic, status=0):
    findings = site("doctor", "--json", status=status).lines
    assert all(bool(each["cure"]) == (each["level"] != "ok") for each in findings)
    return "\n".join(each["text"] for each in findings if each["topic"] == topic and each["cure"])


def test_a_sound_site_has_no_complaint(make_site):
    site = make_site()
    assert "0 hams" in complaints(site, "models")
    assert "nothing answers" in complaints(site, "listener")
    with site:
        site.teach_site(200)
        assert site("doctor").out.endswith("0 problems, 0 warnings\n")


def test_a_model_that_only_a_login_name_reaches(make_site):
    site = make_site()
    site("learn", "--ham", "--user", "alice", site.mail("ham", 1))
    assert "alice is a login name" in complaints(site, "models")
    site.add_settings('[users]\ndomains = ["example.org"]')
    site("user", "rename", "alice", "alice@example.org")
    assert "login name" not in complaints(site, "models")


def test_redis_settings_that_lose_lessons(make_site, redis_server):
    site = make_site("redis")
    redis_server.cli("config", "set", "appendonly", "no", "maxmemory", "1gb")
    redis_server.cli("config", "set", "maxmemory-policy", "allkeys-lru")
    found = complaints(site, "store")
    assert "crash" in found
    assert "evict" in found
    redis_server.stop()
    assert complaints(site, "store", status=1)


def test_loops_dead_hops_and_open_relays(make_site):
    site, port = make_site(), free_port()
    site.configure(listener("smtp", f"127.0.0.1:{port}", f"smtp://localhost:{port}"))
    assert "filterd's own" in complaints(site, "loop", status=1)
    everyone = 'trusted_networks = ["0.0.0.0/0"]\n'
    site.configure(
        everyone + listener("smtp", f"0.0.0.0:{port}", f"smtp://127.0.0.1:{free_port()}")
    )
    assert "does not answer" in complaints(site, "next hop", status=1)
    assert "relays for anyone" in complaints(site, "listener", status=1)


def test_a_next_hops_protocol_and_certificate(make_site):
    site, authority, port = make_site(), trustme.CA(), free_port()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(site.folder / "ca.pem")
    server = Controller(Sink(), "127.0.0.1", port, tls_context=context, server_hostname="hop")
    server.start()
    try:
        for scheme, more, cause in (
            ("lmtp", "", "refuses filterd's greeting"),
            ("smtp", "next_hop_tls = true", "TLS fails"),
            ("smtp", 'next_hop_tls = true\nnext_hop_ca_file = "ca.pem"', ""),
        ):
            hop = f"{scheme}://127.0.0.1:{port}"
            site.configure(listener("smtp", f"127.0.0.1:{free_port()}", hop, more))
            found = complaints(site, "next hop", status=int(bool(cause)))
            assert cause in found if cause else not found
    finally:
        server.stop()


def test_permissions_and_the_spool(make_site):
    site = make_site()
    for folder in "new", "bad":
        (site.state_dir / "spool" / folder).mkdir(parents=True)
        (site.state_dir / "spool" / folder / "1").touch()
    os.utime(site.state_dir / "spool/new/1", (0, 0))
    (site.state_dir / "token").touch()
    (site.state_dir / "token").chmod(0o644)
    hop = f"lmtp+unix://{site.folder}/hop"
    site.configure(listener("lmtp", f"unix:{site.folder}/no/s", hop, 'socket_group = "no-such"'))
    found = complaints(site, "permissions", 1) + complaints(site, "spool", 1)
    for fault in "every user", "no group", "cannot make", "group alone", "waited", "not be learned":
        assert fault in found


def deployed_postfix(host, placement, ports, monkeypatch):
    """Postfix with the files from deploy/, on these ports. Only its postconf is needed."""

    def deployed(name):
        text = (DEPLOY / placement / name).read_text()
        return text.replace("10025", str(ports[0])).replace("10026", str(ports[1]))

    postfix = Postfix(host)
    postfix.run("postconf", "-e", *(s for s in deployed("main.cf").splitlines() if s[:1].isalpha()))
    host.append("etc/postfix/master.cf", deployed("master.cf"))
    monkeypatch.setenv("PATH", f"{postfix.export('postconf')}:{os.environ['PATH']}")
    return postfix


def test_postfix_in_front_of_dovecot(make_site, monkeypatch):
    site, port = make_site(), free_port()
    with MailHost() as host, Dovecot(host) as dovecot:
        site.configure(listener("lmtp", f"127.0.0.1:{port}", f"lmtp+unix://{dovecot.lmtp_path}"))
        postfix = deployed_postfix(host, "lmtp", (port, 0), monkeypatch)
        assert complaints(site, "postfix") == ""
        postfix.configure(
            virtual_transport=f"lmtp:inet:localhost:{port}",
            virtual_mailbox_maps="",
            smtputf8_enable="yes",
            lmtp_fallback_relay="[127.0.0.1]:24",
            message_size_limit=0,
        )
        found = complaints(site, "postfix")
        for fault in "unknown users", "SMTPUTF8", "forged verdict", "folds", "messages of over":
            assert fault in found
        postfix.configure(virtual_transport=f"smtp:[127.0.0.1]:{port}")
        assert "speaks SMTP" in complaints(site, "postfix", status=1)
        postfix.configure(virtual_transport="virtual")
        assert "names filterd" in complaints(site, "postfix")
        os.chown(site.state_dir, 59123, 59123)
        assert "may not connect" in complaints(site, "permissions", status=1)


def test_postfix_as_a_content_filter(make_site, monkeypatch):
    site, ports = make_site(), (free_port(), free_port())
    site.configure(listener("smtp", f"127.0.0.1:{ports[0]}", f"smtp://127.0.0.1:{ports[1]}"))
    with MailHost() as host:
        postfix = deployed_postfix(host, "after-queue", ports, monkeypatch)
        with postfix:
            assert complaints(site, "postfix") == ""
            postfix.configure(receive_override_options="no_address_mappings")
            postfix.run("postconf", "-PX", f"127.0.0.1:{ports[1]}/inet/content_filter")
            assert "sees aliases" in complaints(site, "postfix", status=1)
            assert "content filter again" in complaints(site, "loop", status=1)
