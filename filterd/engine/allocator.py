"""Keep the C library from handing memory back to the kernel after every message."""

import numpy as np

_BLOCK_BYTES = 4_000_000  # under the size from which numpy asks for huge pages


def reuse_freed_memory() -> None:
    """Free one large block, whose size glibc then takes as its threshold (see mallopt(3)).

    Otherwise every array of over 128 KiB has its pages mapped and zeroed afresh, which takes as
    long as the arithmetic on it. At most twice the block's size stays unused.
    """
    np.empty(_BLOCK_BYTES, np.uint8)
