# Goldtrace on Kafka and ClickHouse, on one machine. docs/deployment.md has the first steps.
name: goldtrace

x-service: &service
  restart: unless-stopped
  logging:
    driver: local

services:
  goldtrace:
    <<: *service
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      GOLDTRACE_KAFKA: kafka:9092
      GOLDTRACE_CLICKHOUSE: http://clickhouse:8123/goldtrace
      GOLDTRACE_CLICKHOUSE_USERNAME: goldtrace
      GOLDTRACE_CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?put a random value in deploy/.env}
      GOLDTRACE_REDACT_KEY: ${GOLDTRACE_REDACT_KEY:?put a random value in deploy/.env}
    # Keys travel in plain HTTP, so open these to other machines only through a TLS proxy.
    ports:
      - 127.0.0.1:4318:4318
      - 127.0.0.1:4317:4317
    networks: [default, storage]
    volumes:
      - goldtrace:/data
    depends_on:
      kafka: {condition: service_healthy}
      clickhouse: {condition: service_healthy}
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    # The image brings its own health check, on /readyz.

  kafka:
    <<: *service
    image: apache/kafka:4.3.2
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
    networks: [storage]
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:9092"]
      # Each check starts a JVM, so a healthy broker is asked seldom.
      interval: 2m
      timeout: 30s
      start_period: 3m
      start_interval: 3s
    stop_grace_period: 60s

  clickhouse:
    <<: *service
    image: clickhouse/clickhouse-server:26.11
    environment:
      CLICKHOUSE_USER: goldtrace
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?put a random value in deploy/.env}
    networks: [storage]
    volumes:
      - clickhouse:/var/lib/clickhouse
      - ./clickhouse.xml:/etc/clickhouse-server/config.d/goldtrace.xml:ro
    ulimits:
      nofile: 262144
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://clickhouse:8123/ping"]
      interval: 15s
      timeout: 5s
      start_period: 3m
      start_interval: 2s
    stop_grace_period: 60s

networks:
  # Kafka has no login here, so only Goldtrace may reach it.
  storage:
    internal: true

volumes:
  goldtrace:
  kafka:
  clickhouse:
