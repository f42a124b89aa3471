"""rspamd cut down to MIME parsing and Bayes, as a peer for benchmarks.

Its stock configuration calls outside services, so it is never started with that.
"""

import urllib.request

from tests.servers.mail_host import HostedServer
from tests.servers.process import free_port

CONFIG = """
options {{
  pidfile = "/run/rspamd/rspamd.pid"; hs_cache_dir = "$DBDIR"; tempdir = "$DBDIR";
  filters = ""; disable_monitoring = true; allow_raw_input = true; words_decay = 600;
  url_tld = "/usr/share/publicsuffix/effective_tld_names.dat";
  classify_headers = ["User-Agent", "X-Mailer", "Content-Type", "X-MimeOLE"];
  dns {{ nameserver = ["127.0.0.1:{unused_port}"]; timeout = 0.01s; retransmits = 1; }}
}}
lang_detection {{ languages = "/usr/share/rspamd/languages"; }}
logging {{ type = "console"; level = "error"; }}
actions {{ reject = 150; add_header = 3; }}
group "statistics" {{ symbols {{ BAYES_SPAM {{ weight = 5.1; }} BAYES_HAM {{ weight = -3.0; }} }} }}
redis {{ servers = "127.0.0.1:{redis_port}"; }}
classifier "bayes" {{
  tokenizer {{ name = "osb"; }}
  cache {{ }}
  backend = "redis"; servers = "127.0.0.1:{redis_port}"; new_schema = true; min_tokens = 11;
  min_learns = 1; # with the stock 200 it would skip its work on a small model
  statfile {{ symbol = "BAYES_HAM"; spam = false; }}
  statfile {{ symbol = "BAYES_SPAM"; spam = true; }}
}}
worker "normal" {{ bind_socket = "127.0.0.1:{port}"; count = 1; }}
worker "controller" {{
  bind_socket = "127.0.0.1:{controller_port}"; count = 1; secure_ip = "127.0.0.1";
}}
"""


class Rspamd(HostedServer):
    """POST a message to /checkv2 on `port`, or to /learnspam or /learnham on `controller_port`.

    Its processes are the descendants of `process`. At first it is busy compiling patterns.
    """

    bundle = "rspamd"
    foreground = ("rspamd", "-f", "-u", "nobody", "-g", "nogroup", "-c", "/etc/rspamd.conf")

    def __init__(self, host, redis):
        super().__init__(host)
        self.port, self.controller_port = free_port(), free_port()
        config = CONFIG.format(
            port=self.port,
            controller_port=self.controller_port,
            redis_port=redis.port,
            unused_port=free_port(),
        )
        host.write("etc/rspamd.conf", config)
        host.make_folder("dev/shm", mode=0o1777)
        for folder in ("run/rspamd", "var/lib/rspamd"):
            host.make_folder(folder, "nobody")

    def ready(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            for port in self.port, self.controller_port:
                direct.open(f"http://127.0.0.1:{port}/ping", timeout=30).close()
        except OSError:
            return False
        return True
