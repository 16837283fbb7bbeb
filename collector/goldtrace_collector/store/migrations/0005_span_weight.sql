-- About the bytes that a span takes once it is parsed, by which every read of spans is bounded.
-- Each object, array and listed text costs far more in memory than it does as JSON.
ALTER TABLE spans ADD COLUMN IF NOT EXISTS weight UInt64 MATERIALIZED length(json) + 60 * (
    countSubstrings(json, '{') + countSubstrings(json, '[') + countSubstrings(json, '","')
)
