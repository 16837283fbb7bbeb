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
        <!-- Reading a trace reads whole granules. By default, those of an agent's spans are 10 MB. -->
        <index_granularity_bytes>1500000</index_granularity_bytes>
        <!-- A merge holds a block of each of its parts, and a span is kilobytes wide. -->
        <merge_max_block_size>1024</merge_max_block_size>
        <merge_max_block_size_bytes>2000000</merge_max_block_size_bytes>
        <!-- By default the parts that a merge replaced stay for minutes, which can triple the disk. -->
        <cleanup_delay_period>2</cleanup_delay_period>
        <max_cleanup_delay_period>10</max_cleanup_delay_period>
        <cleanup_delay_period_random_add>1</cleanup_delay_period_random_add>
        <!-- No query here uses them, and they hash every span again in each merge. -->
        <auto_statistics_types></auto_statistics_types>
    </merge_tree>
</clickhouse>
