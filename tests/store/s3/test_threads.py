"""What S3 stores share within a process. `make test-threads` runs this under ThreadSanitizer."""

import json
import sys
from unittest import mock

import pytest
from host.test_host import run_host
from support.oracle import create_table, lance_ids
from support.storage.minio import ACCESS_KEY, SECRET_KEY
from support.writing import flush, open_memtable

pytestmark = pytest.mark.buckets("s3")


@pytest.mark.skipif(sys.platform != "linux", reason="the hosts are built for Linux")
def test_many_connections_on_many_threads(env, place, tmp_path):
    table = create_table(place / "t.lance", identity_column="name")
    printed = json.dumps({"Version": 1, "AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY})
    (tmp_path / "config").write_text(f"[default]\ncredential_process = echo '{printed}'\n")
    # The threads race to run the process and to learn the region.
    unset = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"], "")
    with mock.patch.dict(env, unset, AWS_CONFIG_FILE=str(tmp_path / "config")):
        output = run_host("threads", tmp_path, table, f"SELECT * FROM lance_sstables('{table}')")
    acknowledged = {int(id) for (id,) in output}
    assert len(acknowledged) == 8 * 18
    flush(open_memtable(table), "all")
    assert acknowledged == set(lance_ids(table))
