"""Tests of local tables, run again with their tables in the bucket."""

from importlib import import_module
from inspect import signature, unwrap

import pytest


def on_s3(module_name, names):
    """A class of those tests. Where the module makes its own `table`, that one is uploaded."""
    module = import_module(module_name.replace(".", ".test_"))
    tests = {
        f"test_{name}": staticmethod(getattr(module, f"test_{name}")) for name in names.split()
    }
    if hasattr(module, "table"):
        make = unwrap(module.table)

        @pytest.fixture
        def table(self, request, minio, place):
            local = make(*map(request.getfixturevalue, signature(make).parameters))
            return minio.upload(local, place / "table.lance")

        tests["table"] = table
    return type(module_name, (), tests)


TestFlush = on_s3(
    "memwal.flush",
    """
    lance_reads_our_flush_and_flushes_on_top manifests_and_hint_are_what_lance_expects
    each_commit_is_one_arrow_stream_with_one_batch an_empty_memtable_appends_nothing
    unknown_fields_are_carried_forward closing_does_not_flush_and_a_successor_replays
    insert_replaces_the_whole_row
    """,
)
TestFencing = on_s3(
    "memwal.fencing",
    """
    the_loser_is_told_how_to_go_on taking_over_is_never_implied we_fence_lance
    two_claims_at_the_same_moment
    our_sentinel_fences_lance_after_covered_entries_were_deleted
    a_stalled_writer_is_not_acknowledged_in_a_deleted_position
    a_stalled_writer_is_not_fooled_by_a_deleted_manifest_version
    a_successor_takes_the_position_that_we_are_about_to_write
    what_lance_appends_before_our_sentinel_lands_is_kept
    a_flush_by_the_old_owner_during_our_claim_is_not_repeated
    a_flush_that_is_fenced_halfway_publishes_nothing a_damaged_wal_is_an_error_that_evicts_nobody
    a_compactor_causes_no_replay_and_no_reused_generation
    """,
)
TestScan = on_s3("sqlite.scan", "at_from_a_join")
TestShards = on_s3(
    "memwal.shards_and_wal",
    """
    a_sum_never_wraps the_tail_until_lance_replays_it
    an_unreadable_entry_fails_only_the_columns_that_need_it
    """,
)
TestSstables = on_s3(
    "memwal.sstables",
    """
    each_size_is_absent_or_zero_by_itself entries_that_a_later_release_might_write
    the_hint_and_old_manifests_make_no_difference no_failed_request_passes_for_absence
    a_cleanup_between_the_listing_and_the_read
    """,
)
