# Dovecot runs this when an IMAP client moves, copies or appends a message.
# Into Junk is spam. Out of Junk is ham, unless the message was thrown away.
require ["copy", "environment", "imapsieve", "regex", "special-use", "variables",
         "vnd.dovecot.imapsieve", "vnd.dovecot.pipe"];

# The usual names. Add your users' own, then run sievec on this file.
set "junk" "Junk|Spam|Junk E-mail|Junk Email|Junk Mail|Junk-E-Mail|Bulk Mail|Spamverdacht";
set "junk" "${junk}|Unerwünscht|Courrier indésirable|Indésirables|Pourriel|Correo no deseado";
set "junk" "${junk}|No deseado|Posta indesiderata|Lixo Eletrônico|Ongewenste e-mail|Skräppost";
set "junk" "${junk}|Спам|Нежелательная почта|迷惑メール|垃圾邮件";

set "trash" "Trash|Bin|Deleted|Deleted Items|Deleted Messages|Papierkorb|Gelöscht";
set "trash" "${trash}|Gelöschte Elemente|Gelöschte Objekte|Corbeille|Éléments supprimés|Papelera";
set "trash" "${trash}|Elementos eliminados|Cestino|Posta eliminata|Lixeira|Itens Excluídos";
set "trash" "${trash}|Prullenbak|Verwijderde items|Papperskorg|Papperskorgen|Kosz|Корзина";
set "trash" "${trash}|Удаленные|Удалённые|ゴミ箱|已删除|已删除邮件";

# A name counts at any depth, as in INBOX.Junk.
set "is_junk" "(^|[./])(${junk})$";
set "within_junk" "(^|[./])(${junk})([./]|$)";
set "within_trash" "(^|[./])(${trash})([./]|$)";

if environment :matches "imap.mailbox" "*" {
    set "folder" "${1}";
}

# A folder that the server marks as \Trash (RFC 6154) may have any name.
if anyof (environment :regex "imap.mailbox" "${within_trash}",
          specialuse_exists "${folder}" "\\Trash") {
    stop;
}

if environment :matches "imap.user" "*" {
    set "user" "${1}";
}

if environment :regex "imap.mailbox" "${is_junk}" {
    pipe :copy "spool-report" ["spam", "${user}"];
} elsif allof (environment :regex "vnd.dovecot.mailbox-from" "${is_junk}",
               not environment :regex "imap.mailbox" "${within_junk}") {
    pipe :copy "spool-report" ["ham", "${user}"];
}
