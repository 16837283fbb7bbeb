-- Partitioned by the receiver's clock, which an app cannot set wrong. Of two copies of a span,
-- the one received last counts. Inserts and merges are synced, because the log is trimmed behind
-- them. Small granules keep the reading of one trace small. The aliases are for people's queries.
CREATE TABLE IF NOT EXISTS spans (
    project LowCardinality(String),
    received_ns UInt64 CODEC(LZ4),
    trace_id String CODEC(LZ4),
    span_id String CODEC(LZ4),
    json String CODEC(ZSTD(1)),
    parent_span_id String ALIAS JSONExtractString(json, 'parent_span_id'),
    name String ALIAS JSONExtractString(json, 'name'),
    kind String ALIAS JSONExtractString(json, 'kind'),
    start_ns Int64 ALIAS JSONExtractInt(json, 'start_ns'),
    end_ns Int64 ALIAS JSONExtractInt(json, 'end_ns'),
    status String ALIAS JSONExtractString(json, 'status'),
    attributes String ALIAS JSONExtractRaw(json, 'attributes'),
    INDEX has_trace trace_id TYPE bloom_filter(0.001) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(received_ns)
PARTITION BY toYYYYMM(toDateTime(intDiv(received_ns, 1000000000), 'UTC'))
ORDER BY (project, trace_id, span_id)
SETTINGS
    index_granularity = 512,
    fsync_after_insert = 1,
    fsync_part_directory = 1,
    min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 1
