"""Failures that are not bugs. Their text names the cause, and is fit to show to a person."""


class FilterdError(Exception):
    """Something that the person running filterd can put right."""


class ConfigError(FilterdError):
    """The configuration, or a file that it names, cannot be used."""


class InputError(FilterdError):
    """An argument, a request or a file is not what it should be."""


class StoreError(FilterdError):
    """The store did not answer, or refused. Trying again later is safe."""


class DamagedModelError(StoreError):
    """Part of a model is missing from the store, so it must be rebuilt from its lessons."""
