<clickhouse>
    <!-- The engine shares a machine with its user's work, so its caches stay small. -->
    <mark_cache_size>134217728</mark_cache_size>
    <index_mark_cache_size>67108864</index_mark_cache_size>
    <columns_cache_size>0</columns_cache_size>
    <!-- By default it wakes many times a second, also when idle. -->
    <memory_worker_period_ms>1000</memory_worker_period_ms>
    <merge_tree>
        <!-- A merge costs about as much as the insert did. Wider merges make for fewer of them. -->
        <min_parts_to_merge_at_once>10</min_parts_to_merge_at_once>
        <!-- No query here uses them, and they hash every span again in each merge. -->
        <auto_statistics_types></auto_statistics_types>
    </merge_tree>
</clickhouse>
