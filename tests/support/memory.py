"""Measuring memory."""

import tracemalloc


def with_peak(job):
    """The job's result, and the most bytes that it held at once."""
    tracemalloc.start()
    try:
        return job(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
