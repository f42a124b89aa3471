# Dovecot runs this at delivery, before the user's own rules. Filing a message teaches nothing.
require ["fileinto", "mailbox"];

if header :is "X-Spam-Flag" "YES" {
    fileinto :create "Junk";
}
