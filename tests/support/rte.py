"""lancedb's MemWAL calls under one set of names. It said "LSM" before it said "RTE"."""

import lancedb

_RENAMED = hasattr(lancedb, "RTEWriteSpec")
WriteSpec = lancedb.RTEWriteSpec if _RENAMED else lancedb.LsmWriteSpec


def enable_rte(table, spec):
    (table.enable_rte if _RENAMED else table.set_lsm_write_spec)(spec)


def close_writers(table):
    (table.close_rte_writers if _RENAMED else table.close_lsm_writers)()


def with_rte(query):
    """The same query over the base table and the SSTables together."""
    return (query.use_rte if _RENAMED else query.use_lsm)(True)
