-- What several spans of a trace repeat is in one row of its own, a base. Its `span_id` and
-- `base_id` are a hash of its JSON, so no later copy of a span can replace it with other text.
-- A span that needs a base names it, and gives its size for bounding a read.
ALTER TABLE spans
    ADD COLUMN IF NOT EXISTS base_id String CODEC(LZ4),
    ADD COLUMN IF NOT EXISTS base_bytes UInt64 CODEC(LZ4)
