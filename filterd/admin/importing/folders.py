"""What a folder's name says about the mail in it."""

import re
from collections.abc import Iterable

from filterd.verdict import Label

JUNK = (
    "Junk, Spam, Junk E-mail, Junk Email, Junk Mail, Junk-E-Mail, Bulk Mail, Spamverdacht, "
    "Unerwünscht, Courrier indésirable, Indésirables, Pourriel, Correo no deseado, No deseado, "
    "Posta indesiderata, Lixo Eletrônico, Ongewenste e-mail, Skräppost, Спам, "
    "Нежелательная почта, 迷惑メール, 垃圾邮件"
)
TRASH = (
    "Trash, Bin, Deleted, Deleted Items, Deleted Messages, Papierkorb, Gelöscht, "
    "Gelöschte Elemente, Gelöschte Objekte, Corbeille, Éléments supprimés, Papelera, "
    "Elementos eliminados, Cestino, Posta eliminata, Lixeira, Itens Excluídos, Prullenbak, "
    "Verwijderde items, Papperskorg, Papperskorgen, Kosz, Корзина, Удаленные, Удалённые, "
    "ゴミ箱, 已删除, 已删除邮件"
)
OWN_WRITING = (
    "Sent, Sent Items, Sent Mail, Sent Messages, sent-mail, Outbox, Drafts, Draft, Templates, "
    "Notes, Gesendet, Gesendete Elemente, Gesendete Objekte, Entwürfe, Envoyés, Éléments envoyés, "
    "Brouillons, Enviados, Elementos enviados, Borradores, Posta inviata, Bozze, Itens Enviados, "
    "Rascunhos, Verzonden, Verzonden items, Concepten, Skickat, Utkast, Отправленные, Черновики, "
    "送信済み, 下書き, 已发送, 草稿"
)
# Dovecot's usual namespaces for other people's mail, and for searches across folders.
NOT_OWN = "Shared, Public, Virtual, Other Users"
_TOP = re.compile(r"^/(inbox/)*(\[\w[\w ]*\]/)?")  # INBOX and [Gmail] hold the special folders


class Folders:
    def __init__(self, junk: Iterable[str] = (), skip: Iterable[str] = ()) -> None:
        """The names given count as well as the usual ones, and before them."""
        self._also_junk = {_steps(name) for name in junk}
        self._junk = {_steps(name) for name in JUNK.split(",")}
        self._skip = {_steps(name) for name in skip}
        self._usually_skip = {
            _steps(name) for name in f"{TRASH},{OWN_WRITING},{NOT_OWN}".split(",")
        }

    def label_of(self, folder: str) -> Label | None:
        """None for a folder that says nothing about its mail."""
        steps = _steps(folder)
        if _is_within(steps, self._skip):
            return None
        if any(steps.endswith(name) for name in self._also_junk):
            return Label.SPAM
        if _is_within(steps, self._usually_skip):
            return None
        if _TOP.sub("/", steps) in self._junk:
            return Label.SPAM
        # These may hold anything: "Junk/Mistakes", "Lists/spam".
        return None if _is_within(steps, self._junk | self._also_junk) else Label.HAM


def _steps(name: str) -> str:
    """Like "/inbox/junk/", whichever separator the server uses."""
    return "/" + "".join(f"{step.strip()}/" for step in re.split(r"[./]", name.casefold()) if step)


def _is_within(steps: str, names: set[str]) -> bool:
    return any(name in steps for name in names)
