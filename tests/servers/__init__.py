"""Real servers for tests and benchmarks, unpacked from Debian's packages into .servers/.

Nothing is installed, and no system service is touched. Whatever cannot be had raises
`Unavailable`, which tests/integration/conftest.py turns into a skip.
"""
