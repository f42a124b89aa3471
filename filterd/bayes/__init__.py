"""From counts to probabilities. Pure: no I/O."""
