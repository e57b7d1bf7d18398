"""How the memory limit is shared out when baskets or events are read."""

from typing import NamedTuple

from dmql.planner.context import Context

_LARGEST_CHUNK = 1 << 28
_LARGEST_SHARD = 1 << 35  # Places in a shard have 31 bits.


class Budget(NamedTuple):
    """In bytes of working memory."""

    held: float
    """Rows that need no more are mined in memory."""
    chunk: float
    """What to aim at where each thread works on a chunk of its own,"""
    shard: float
    """and where all search one shard."""
    most: float
    """What cannot be cut to this is refused."""
    threads: int
    workers: int = 1
    """How many shards can be searched at once."""

    @staticmethod
    def of(context: Context) -> "Budget":
        limit, threads = context.engine.settings.memory, context.engine.settings.threads
        chunk = min(limit / 2 / threads, _LARGEST_CHUNK)
        return Budget(limit, chunk, min(0.7 * limit, _LARGEST_SHARD), limit, threads)

    @staticmethod
    def on_cluster(context: Context, cores: int, memory: float) -> "Budget":
        """Each core has so much memory, and this machine holds no rows."""
        limit = min(context.engine.settings.memory, memory)
        chunk, shard = min(limit / 2, _LARGEST_CHUNK), min(0.7 * limit, _LARGEST_SHARD)
        return Budget(0, chunk, shard, limit, 1, cores)
