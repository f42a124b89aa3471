"""docs/commands.md and the commands agree."""

import re
from pathlib import Path

import typer.main
from typer.testing import CliRunner

from filterd import __version__
from filterd.cli import app

ROOT = Path(__file__).parents[3]
SHARED = {"--config", "--json"}


def options_by_command(group=None, path=""):
    found = {}
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            found |= options_by_command(command, f"{name} ")
        else:
            names = {flag for parameter in command.params for flag in parameter.opts}
            found[path + name] = {flag for flag in names if flag.startswith("--")}
    return found


def test_the_reference_has_every_command_and_option():
    usages = re.findall(
        r"^    filterd ([a-z]+(?: [a-z]+)?)(.*(?:\n {5,}.*)*)",
        (ROOT / "docs/commands.md").read_text(),
        re.MULTILINE,
    )
    documented = {name: set(re.findall(r"--[a-z-]+", rest)) for name, rest in usages}
    assert documented == {name: flags - SHARED for name, flags in options_by_command().items()}


def test_commands_share_config_and_json():
    lacking = {name: SHARED - flags for name, flags in options_by_command().items()}
    assert {name: flags for name, flags in lacking.items() if flags} == {
        "serve": {"--json"},
        "files": {"--json"},
    }


def test_version():
    assert CliRunner().invoke(app, ["--version"]).output == f"filterd {__version__}\n"


def test_config_before_the_command_is_not_passed_over():
    done = CliRunner().invoke(app, ["--config", "filterd.toml", "files"])
    assert (done.exit_code, "after the command's name" in done.output) == (2, True)


def test_files_has_the_examples():
    folder = Path(CliRunner().invoke(app, ["files"]).output.strip())
    assert (folder / "config.example.toml").is_file()
    assert (folder / "deploy/postfix").is_dir()
