"""The event log on Apache Kafka. `log.KafkaLog` is the way in.

`topics` creates one topic for each stream. A record is cut into `pieces` that fit a message, and
`writer` returns once the replicas have them. Projectors share the partitions through `group`, and
all other readers use `reading`.
"""
