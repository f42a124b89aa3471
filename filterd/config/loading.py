"""Read the TOML file, and turn any fault in it into its place and its cure."""

import difflib
import os
import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from filterd.config.settings import Config
from filterd.errors import ConfigError

SYSTEM_CONFIG = Path("/etc/filterd/filterd.toml")

_TYPE_NAMES = {
    "int": "a whole number",
    "float": "a number",
    "str": "text in quotes",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
}


def load_config(path: Path | None = None) -> Config:
    """Load the file named, else $FILTERD_CONFIG, else the system's, else the defaults."""
    if path is None and (named := os.environ.get("FILTERD_CONFIG")):
        path = Path(named)
    if path is None and not SYSTEM_CONFIG.exists():
        return Config()
    path = path or SYSTEM_CONFIG
    folder = path.absolute().parent

    def beside_the_file(_: type, value: object) -> Path:
        if not isinstance(value, str):
            raise TypeError("expected a path in quotes")
        return folder / Path(value).expanduser()

    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return msgspec.convert(document, Config, dec_hook=beside_the_file)
    except OSError as error:
        denied = isinstance(error, PermissionError)
        cure = "use sudo, or name other settings" if denied else "name the settings' file"
        raise ConfigError(f"{path}: {error.strerror}; {cure} with --config") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: not valid TOML: {error}") from None
    except msgspec.ValidationError as error:
        raise ConfigError(f"{path}: {_reword(str(error))}") from None


def _reword(error: str) -> str:
    problem, _, location = error.partition(" - at `$")
    steps = re.findall(r"\w+", location)
    place = " ".join(str(int(step) + 1) if step.isdigit() else step for step in steps)
    expected = _type_at(steps)
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        keys = [field.encode_name for field in expected.fields]
        problem = f'unknown key "{unknown[1]}"; {_suggest(unknown[1], keys)}'
    elif missing := re.fullmatch(r"Object missing required field `(.*)`", problem):
        problem = f'the key "{missing[1]}" is missing; add it'
    elif invalid := re.fullmatch(r"Invalid enum value '(.*)'", problem, re.DOTALL):
        problem = f'unknown value "{invalid[1]}"; {_suggest(invalid[1], list(expected.values))}'
    elif steps == ["listener"]:
        problem = "start each listener with [[listener]], in double brackets"
    else:
        problem = re.sub(r"`(\w+)[^`]*`", lambda name: _TYPE_NAMES.get(name[1], name[1]), problem)
        problem = problem.replace("Expected", "expected")
    return f"{place}: {problem}" if place else problem


def _type_at(steps: list[str]) -> Any:
    found: Any = inspect.type_info(Config)
    for step in steps:
        if step.isdigit():
            found = found.item_type
        else:
            found = next(field.type for field in found.fields if field.encode_name == step)
    return found


def _suggest(given: str, known: list[str]) -> str:
    if close := difflib.get_close_matches(given.strip().lower(), known, n=1):
        return f'did you mean "{close[0]}"?'
    return f"choose from {', '.join(known)}"
