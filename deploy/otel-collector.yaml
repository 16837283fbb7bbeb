# An OpenTelemetry Collector (contrib distribution) that forwards to Goldtrace. It needs:
#   GOLDTRACE_URL      for example https://goldtrace.example.com
#   GOLDTRACE_API_KEY  a key with the ingest scope
#   QUEUE_DIRECTORY    where spans wait, not yet redacted, while Goldtrace is unreachable
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:LISTEN_HOST:-127.0.0.1}:4317
      http:
        endpoint: ${env:LISTEN_HOST:-127.0.0.1}:4318

extensions:
  file_storage:
    directory: ${env:QUEUE_DIRECTORY}
    create_directory: true
    fsync: true

exporters:
  otlp_http/goldtrace:
    endpoint: ${env:GOLDTRACE_URL}
    headers:
      Authorization: Bearer ${env:GOLDTRACE_API_KEY}
    retry_on_failure:
      # The default drops a batch after five minutes.
      max_elapsed_time: 0
    sending_queue:
      storage: file_storage
      queue_size: 100000

service:
  extensions: [file_storage]
  # No batch processor: it acknowledges spans while they are only in memory.
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [otlp_http/goldtrace]
    # Some instrumentations send the text of messages as log events.
    logs:
      receivers: [otlp]
      exporters: [otlp_http/goldtrace]
