"""What the SMTP, LMTP and spamd listeners share: admitting clients, timing them, holding mail."""
