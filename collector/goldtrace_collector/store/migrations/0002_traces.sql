-- One summary a trace, derived from its spans; read it with FINAL. The key leaves out time,
-- which moves when an earlier span arrives. `revision` grows with every span that a summary has
-- seen, so the fullest one wins whichever projector writes last.
CREATE TABLE IF NOT EXISTS traces (
    project LowCardinality(String),
    revision UInt128,
    reader_version UInt16,
    received_ns UInt64,
    projected_ns UInt64,
    written_at DateTime64(6, 'UTC') DEFAULT now64(6),
    trace_id String,
    start_ns UInt64,
    workflow Nullable(String) CODEC(ZSTD(1)),
    version Nullable(String) CODEC(ZSTD(1)),
    input_preview String CODEC(ZSTD(1)),
    output_preview String CODEC(ZSTD(1)),
    error Nullable(String) CODEC(ZSTD(1)),
    complete Bool,
    latency_ms Nullable(Float64),
    input_tokens UInt64,
    output_tokens UInt64,
    cached_input_tokens UInt64,
    cost_usd Nullable(Float64),
    models Array(String),
    user Nullable(String) CODEC(ZSTD(1)),
    conversation Nullable(String) CODEC(ZSTD(1)),
    tags Array(String),
    feedback_score Nullable(Float64),
    rollout Nullable(String),
    rollout_arm Nullable(String),
    rollout_share Nullable(Float64),
    rollout_canary Nullable(String),
    rollout_unit Nullable(String),
    rollout_failed Bool,
    rollout_finished Bool,
    span_count UInt64
)
ENGINE = ReplacingMergeTree(revision)
ORDER BY (project, trace_id)
SETTINGS
    index_granularity = 256,
    fsync_after_insert = 1,
    fsync_part_directory = 1,
    min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 1
