"""consume_kafka_python.py ADDRESS: follows steps with kafka-python 2.0 or later."""

import kafka
import steps


def connect(address, step):
    settings = {"isolation_level": "read_committed"} if step["committed"] else {}
    consumer = kafka.KafkaConsumer(
        bootstrap_servers=address,
        auto_offset_reset="earliest",
        fetch_max_wait_ms=step["waitMillis"],
        **settings,
    )
    partitions = {n: kafka.TopicPartition(step["topic"], n) for n in step["labels"]}
    consumer.assign(list(partitions.values()))
    for p in partitions.values():
        if step["millis"]:
            consumer.seek(p, consumer.offsets_for_times({p: step["millis"]})[p].offset)
        elif step["offset"] >= 0:
            consumer.seek(p, step["offset"])

    def poll():
        for records in consumer.poll(timeout_ms=50).values():
            for r in records:
                yield r.partition, r.offset, r.timestamp, r.value

    return poll, lambda label: consumer.position(partitions[label]), consumer.close


steps.follow(connect)
