"""A streaming mail filter that learns what each recipient calls spam."""

__version__ = "0.1.0"
