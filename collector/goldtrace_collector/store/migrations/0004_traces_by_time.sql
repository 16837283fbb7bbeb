-- Lets a canary and the feed pass over the parts that hold nothing written lately.
ALTER TABLE traces
    ADD INDEX IF NOT EXISTS written (written_at, projected_ns) TYPE minmax GRANULARITY 16
