-- Partitioned by the receiver's clock, which an app cannot set wrong. Of two copies of a span,
-- the one received last counts. Inserts and merges are synced, because the log is trimmed behind
-- them. Small granules keep the reading of one trace small.
CREATE TABLE IF NOT EXISTS spans (
    project LowCardinality(String),
    received_ns UInt64 CODEC(ZSTD(1)),
    trace_id String CODEC(LZ4),
    span_id String CODEC(ZSTD(1)),
    parent_span_id String CODEC(ZSTD(1)),
    name String CODEC(ZSTD(1)),
    kind LowCardinality(String),
    start_ns UInt64 CODEC(ZSTD(1)),
    end_ns UInt64 CODEC(ZSTD(1)),
    status LowCardinality(String),
    status_message String CODEC(ZSTD(1)),
    attributes String CODEC(ZSTD(1)),
    events String CODEC(ZSTD(1)),
    links String CODEC(ZSTD(1)),
    resource String CODEC(ZSTD(1)),
    scope String CODEC(ZSTD(1)),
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
    old_parts_lifetime = 5
