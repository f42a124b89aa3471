"""Where lessons, counts and notes of partial deliveries are kept."""
