-- What several spans of a trace repeat is in one row of its own, a base, and so not in their `json`
-- or `attributes`. A base's `span_id` and `base_id` are a hash of its JSON, twice as long as a
-- span's id, so nothing can replace it with other text. A span that needs a base names it, and
-- adds the weight of what it takes from there to its own.
ALTER TABLE spans
    ADD COLUMN IF NOT EXISTS base_id String CODEC(LZ4),
    ADD COLUMN IF NOT EXISTS repeated_weight UInt64 CODEC(LZ4)
