-- Bodies by hash. An erased hash keeps an empty row, so that a redelivery cannot bring it back.
CREATE TABLE IF NOT EXISTS content (
    project LowCardinality(String),
    hash String,
    at_ns UInt64,
    erased Bool,
    body String CODEC(ZSTD(3))
)
ENGINE = ReplacingMergeTree(at_ns)
ORDER BY (project, hash)
SETTINGS
    index_granularity = 256,
    fsync_after_insert = 1,
    fsync_part_directory = 1,
    min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 1
