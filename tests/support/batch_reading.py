"""Reads a batch as docs/wire-format.md describes it."""

import gzip
import itertools


def readings_of(arrival):
    """Returns pairs of a sequence number and a line. A CSV header row is left out."""
    if "tarry-batch" not in arrival.headers:
        return [(arrival.headers["tarry-seq"], arrival.body)]
    steps = []
    for item in arrival.headers["tarry-batch"].split(","):
        step, _, times = item.partition("x")
        steps += [int(step)] * int(times or 1)
    is_compressed = arrival.properties.content_encoding == "gzip"
    *lines, end = (gzip.decompress(arrival.body) if is_compressed else arrival.body).split(b"\n")
    has_header_row = arrival.properties.content_type == "text/csv"
    assert (len(lines), end) == (len(steps) + has_header_row, b"")
    return list(zip(itertools.accumulate(steps), lines[has_header_row:]))
