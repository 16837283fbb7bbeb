"""The event log on Apache Kafka. `log.KafkaLog` is the way in."""
