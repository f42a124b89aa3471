"""What a folder's name says about its mail."""

import pytest

from filterd.admin.importing import Folders


@pytest.mark.parametrize(
    ("folder", "label"),
    [
        ("INBOX", "ham"),
        ("Junkyard", "ham"),
        ("Lists/spamassassin", "ham"),
        ("JUNK", "spam"),
        ("INBOX.Junk E-mail", "spam"),
        ("[Gmail]/Spam", "spam"),
        ("Lists/spam", None),
        ("Junk/Mistakes", None),
        ("Trash/Junk", None),
        ("[Gmail]/Sent Mail", None),
        ("shared/bob@example.org/INBOX", None),
    ],
)
def test_usual_names(folder, label):
    assert Folders().label_of(folder) == label


def test_given_names_come_first():
    folders = Folders(junk=["Trash/Adverts"], skip=["spam"])
    assert folders.label_of("INBOX.Trash.Adverts") == "spam"
    assert folders.label_of("Spam") is None
