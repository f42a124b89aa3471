"""`filterd files`."""

from pathlib import Path

from filterd.cli.options import ConfigFile


def files(config: ConfigFile = None) -> None:
    """Print the folder with the example settings and deploy/."""
    package = Path(__file__).resolve().parents[1]
    print(package / "files" if (package / "files").is_dir() else package.parent)
