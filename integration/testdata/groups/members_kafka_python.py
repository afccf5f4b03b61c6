"""SERVER: members of groups, with kafka-python."""

from kafka import KafkaConsumer
from kafka.errors import KafkaConnectionError
from members import serve


def consume(server, _name, topic, _manner, wanted):
    consumer = KafkaConsumer(
        topic,
        bootstrap_servers=server,
        group_id=topic,
        auto_offset_reset="earliest",
        session_timeout_ms=45_000,
        heartbeat_interval_ms=200,
        auto_commit_interval_ms=200,
    )
    while wanted():
        try:
            polled = consumer.poll(timeout_ms=200)
        except KafkaConnectionError:  # Version 3 raises it while the server is down.
            continue
        for records in polled.values():
            yield from (record.value for record in records)
    consumer.close()


serve(consume)
