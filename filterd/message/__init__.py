"""From the bytes of a message to what filterd reads in it. Nothing here does I/O."""
