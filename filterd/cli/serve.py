"""`filterd serve`."""

from filterd.cli.options import ConfigFile


def serve(config: ConfigFile = None) -> None:
    """Run the daemon in the foreground.

    SIGTERM finishes the messages in flight and stops. SIGHUP reloads the settings.
    """
    from filterd.daemon import serve

    serve(config)
