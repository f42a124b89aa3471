from tests.dialogues.fixtures import logged, rig  # noqa: F401
