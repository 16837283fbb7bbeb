-- How far the log's decisions had come, and whether keys were on. A log that no longer reaches
-- its mark has been emptied or replaced.
CREATE TABLE IF NOT EXISTS log_marks (
    marked_at DateTime64(6, 'UTC') DEFAULT now64(6),
    position Int64,
    decision String,
    keys Bool
)
ENGINE = ReplacingMergeTree(marked_at)
ORDER BY keys
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
