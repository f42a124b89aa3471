"""The postmaster's work: the spool of reports, imports, backups and checks of the set-up."""
