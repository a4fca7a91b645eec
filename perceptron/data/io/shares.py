"""A part of the input that is set aside. Every job reads its plan, so this is apart from the code that splits."""

from perceptron.core.records import Record


class Share(Record):
    """Some of the records, which go to the last shards. The others are assigned as if those shards were not there."""

    percent: int
    shard_count: int
