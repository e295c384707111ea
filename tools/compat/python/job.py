"""What the Python clients share: a job on standard input, and records on standard output.

The job's fields are those of scriptJob in script_test.go.
"""

import json
import sys
from types import SimpleNamespace


def read():
    return json.load(sys.stdin, object_hook=lambda fields: SimpleNamespace(**fields))


def encoded(records):
    """Yields each record's key and value."""
    return ((record.key.encode(), record.value.encode()) for record in records)


def emit(partition, key, value):
    sys.stdout.buffer.write(b"%d\t%s\t%s\n" % (partition, key, value))
