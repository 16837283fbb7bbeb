import json
from importlib.resources import files

import fastavro
import pytest
from fastavro.utils import generate_one
from hypothesis import given
from hypothesis import strategies as st

from goldtrace_collector.log.span_events import decode_spans, encode_spans
from goldtrace_collector.log.span_rows import to_span
from goldtrace_schemas.events import (
    NewerEventError,
    UnreadableEventError,
    decode_event,
    encode_event,
    schema_versions,
)
from goldtrace_schemas.span import Span
from tests.support.spans import trace_spans

# A released schema is never edited: stored events name it by this fingerprint.
RELEASED = {
    "content": ["c301364fa8d65a6f5cf1"],
    "dead_letter": ["c301f3bae0f921c4cdc7"],
    "decision": ["c30135e7cede52cd398a"],
    "spans": ["c30143f127a34e37465a", "c30163d758d55c316ee7"],
}
EVENTS = sorted(
    {file.name.split(".")[0] for file in (files("goldtrace_schemas") / "avro").iterdir()}
)


@pytest.mark.parametrize(("event", "fingerprints"), RELEASED.items())
def test_released_schemas_are_unchanged(event, fingerprints):
    headers = [version.header.hex() for version in schema_versions(event)]
    assert headers[: len(fingerprints)] == fingerprints


@pytest.mark.parametrize("event", EVENTS)
def test_the_newest_schema_reads_every_older_one(event, tmp_path):
    newest = schema_versions(event)[-1].schema
    for version in schema_versions(event):
        with (tmp_path / "event").open("w+b") as file:
            file.write(version.header)
            fastavro.schemaless_writer(file, version.schema, generate_one(version.schema))
        fields = decode_event(event, (tmp_path / "event").read_bytes())
        assert fields.keys() == {field["name"] for field in newest["fields"]}


def test_an_unknown_schema_suggests_an_upgrade():
    with pytest.raises(NewerEventError, match="Upgrade"):
        decode_event("spans", b"\xc3\x01" + bytes(20))


# Other bytes in the ten of the header would name a newer schema.
@given(st.integers(10, 400), st.binary(max_size=40))
def test_a_damaged_event_is_read_or_called_unreadable(cut, junk):
    (record,) = encode_spans("default", trace_spans(1), 5)
    try:
        rows = decode_spans(record.value[:cut] + junk)
    except UnreadableEventError:
        return
    assert all(isinstance(row.json, bytes) for row in rows)


@given(st.text(), st.integers(-(2**63), 2**63 - 1), st.integers(0, 20_000))
def test_spans_are_written_as_avros_own_writer_would(project, received_ns, size):
    (record,) = encode_spans(project, trace_spans(1, text="x" * size), received_ns)
    fields = decode_event("spans", record.value)
    assert (fields["project"], fields["received_ns"]) == (project, received_ns)
    assert encode_event("spans", fields) == record.value


def test_a_large_batch_becomes_several_events_with_every_span():
    spans = [span for number in range(5) for span in trace_spans(number, text="x" * 500_000)]
    records = encode_spans("default", spans, 5)
    assert len(records) > 1
    assert sum(record.weight for record in records) == len(spans)
    assert [to_span(row) for record in records for row in decode_spans(record.value)] == spans


def test_values_that_json_cannot_hold_do_not_lose_the_span():
    odd = Span("1" * 32, "2" * 16, attributes={"half": json.loads('"a\\ud800"'), "big": 2**70})
    (record,) = encode_spans("default", [odd], 5)
    (row,) = decode_spans(record.value)
    assert to_span(row).attributes == {"half": "a\ufffd", "big": str(2**70)}
