"""What Lance does in a race: it changes keys of its own in the base table, and tidies up."""

import fcntl
import time
from contextlib import contextmanager
from datetime import timedelta

import lance
import pyarrow as pa
import pyarrow.dataset  # noqa: F401 - so that no life has to import it

from support.oracle import lance_writer
from support.race.our_roles import body_of, cleanup_lock
from support.race.sharing_roles import new_row


@contextmanager
def taking_turns(context, lock):
    with cleanup_lock(context, lock):
        yield lance.dataset(context.uri)


def table_of(dataset, changes):
    found = [{"id": key, "value": value, "body": body_of(key)} for key, value in changes.items()]
    return pa.Table.from_pylist(found, dataset.schema)


def read_base(dataset_of, journal, keys=None):
    with journal.reading(keys) as found:
        where = f"id IN ({','.join(map(str, keys))})" if keys else None  # which an index answers
        for row in dataset_of().to_table(filter=where).to_pylist():
            assert row["body"] == body_of(row["id"]), f"wrong body: {row}"
            found.append((row["id"], row["value"]))
    return {key for key, _ in found}


def upsert(context, dataset):
    changes = {key: next(context.values) for key in context.choose.sample(context.keys, 3)}
    merge = dataset.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
    with context.journal.writing(changes):
        merge.conflict_retries(2).execute(table_of(dataset, changes))


def append(context, dataset):
    present = read_base(lambda: lance.dataset(context.uri), context.journal, context.keys)
    absent = [key for key in context.keys if key not in present]
    changes = {
        key: next(context.values) for key in context.choose.sample(absent, min(3, len(absent)))
    }
    if changes:
        with context.journal.writing(changes):
            dataset.insert(table_of(dataset, changes))


def delete(context, dataset):
    keys = context.choose.sample(context.keys, 6)
    with context.journal.writing(dict.fromkeys(keys)):
        dataset.delete(f"id IN ({','.join(map(str, keys))})")


def compact_files(context, dataset):
    dataset.optimize.compact_files(target_rows_per_fragment=context.choose.choice([20, 1000]))


def clean_up(context, dataset):
    dataset.cleanup_old_versions(older_than=timedelta(seconds=context.choose.choice([0, 1])))


def settle(context, dataset):
    """After this commit, one that the last life left on its way to storage cannot land."""
    dataset.update_config({f"life {context.keys[0]}": str(next(context.values))})


def committer(context):
    step = settle
    while True:
        with taking_turns(context, fcntl.LOCK_EX if step is clean_up else fcntl.LOCK_SH) as dataset:
            if step is not settle:
                yield
            step(context, dataset)
        context.journal.note(step.__name__)
        step = context.choose.choice([upsert, append, delete, compact_files, clean_up])


def log_writer(context):
    """Takes the shard from our writers, who take it back in their next lives."""
    while True:
        time.sleep(context.choose.uniform(0.2, 0.8))
        yield
        dataset = lance.dataset(context.uri)
        writer = lance_writer(context.uri)
        for _ in range(context.choose.randint(1, 4)):
            yield
            id, value, _ = new_row(context)
            with context.journal.writing({id: value}):
                writer.put(table_of(dataset, {id: value}))
        writer.close()
