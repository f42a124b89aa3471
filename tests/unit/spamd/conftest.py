from tests.dialogues.fixtures import rig  # noqa: F401
