"""How long work says how far it has come, without knowing who is watching."""

from collections.abc import Callable
from contextlib import AbstractContextManager

Advance = Callable[[int], None]
# Given a title and the number of steps, it shows a bar for as long as the context lasts.
Progress = Callable[[str, int], AbstractContextManager[Advance]]
