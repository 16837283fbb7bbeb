<!-- Keeps an idle server idle. By default ClickHouse writes system logs every few seconds and
     never expires them, and its query logs would keep the text of users' searches. -->
<clickhouse>
    <logger>
        <level>warning</level>
        <console>true</console>
        <log remove="1"/>
        <errorlog remove="1"/>
    </logger>
    <send_crash_reports>
        <enabled>false</enabled>
    </send_crash_reports>
    <asynchronous_metrics_update_period_s>60</asynchronous_metrics_update_period_s>

    <aggregated_zookeeper_log remove="1"/>
    <asynchronous_insert_log remove="1"/>
    <asynchronous_metric_log remove="1"/>
    <background_schedule_pool_log remove="1"/>
    <blob_storage_log remove="1"/>
    <error_log remove="1"/>
    <histogram_metric_log remove="1"/>
    <latency_log remove="1"/>
    <metric_log remove="1"/>
    <opentelemetry_span_log remove="1"/>
    <part_log remove="1"/>
    <processors_profile_log remove="1"/>
    <query_log remove="1"/>
    <query_metric_log remove="1"/>
    <query_thread_log remove="1"/>
    <query_views_log remove="1"/>
    <text_log remove="1"/>
    <trace_log remove="1"/>
</clickhouse>
