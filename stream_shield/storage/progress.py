"""The state record that says how far a partition has read and written."""

from msgspec import field

from stream_shield.engine.records import Record


class Progress(Record):
    """It commits with the state that it describes. `proposals`, `executions` and `control` are the next offsets."""

    partitions: int
    proposals: int
    executions: int | None
    control: int
    page_no: int = 0
    entries_since_snapshot: int = 0
    snapshot_at: int = 0
    snapshot_records: int = 0
    quote_faults: dict[int, int] = field(default_factory=dict)
