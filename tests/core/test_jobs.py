from memcroft.storage import keys
from memcroft.storage.job import StoredJob
from memcroft.table.port import Put


def test_a_listing_misses_no_job_that_is_due_at_the_same_time_as_a_pages_last(local_store):
    space = keys.space("default", "ann")
    jobs = [
        StoredJob(space, f"{n:04d}", "embed", "default", 0, 1, 1 + n // 7, parked=True) for n in range(600)
    ]
    for start in range(0, len(jobs), 100):
        local_store.table.transact([Put(job.item()) for job in jobs[start : start + 100]])
    for listed in (local_store.client.jobs(), local_store.client.space("ann").jobs()):
        assert sorted(job.id for job in listed) == sorted(job.id for job in jobs)
