"""Once a shard's first manifests are gone, Lance 13 finds it through its hint alone."""

import json

from support.oracle import UNSHARDED
from support.power_cut import Disk
from support.probe import connect_probed, disk_calls
from support.shard_files import hint_path, manifest_path
from support.upkeep import create
from support.vacuuming import DAY, flush_generations, let_time_pass, vacuum
from support.writing import flush, insert_ids, open_lance


def test_no_power_cut_leaves_a_pruned_shard_without_its_hint(tmp_path):
    table = create(tmp_path / "t.lance")
    flush_generations(table, 4)
    let_time_pass(table, 8 * DAY)
    vacuum(table)
    assert not manifest_path(table, UNSHARDED, 3).exists()
    disk, images, hint = Disk(table), [], hint_path(table, UNSHARDED)

    def observe(call, file):
        # The model knows files by their inodes, so that of a replaced hint must not be used again.
        (tmp_path / f"hint-{len(images)}").hardlink_to(hint)
        images.extend(disk.image(keep_names) for keep_names in (False, True))
        disk.observe(call, file)

    with disk_calls(observe):
        writer = open_lance(table, connect_probed())
        insert_ids(writer, 99)
        flush(writer)
    observe("the end", -1)
    hinted = set()
    for image in images:
        version = json.loads(image[hint.relative_to(table)])["version"]
        assert image[manifest_path(table, UNSHARDED, version).relative_to(table)]
        hinted.add(version)
    assert hinted == {5, 6, 7}
