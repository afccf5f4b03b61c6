"""consume_confluent_kafka.py ADDRESS: follows steps with confluent-kafka."""

import steps
from confluent_kafka import Consumer, KafkaException, TopicPartition


def connect(address, step):
    consumer = Consumer(
        {
            "bootstrap.servers": address,
            # The library insists on a name, but joins no group.
            "group.id": "unused",
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "check.crcs": True,
            "fetch.wait.max.ms": step["waitMillis"],
            "isolation.level": "read_committed" if step["committed"] else "read_uncommitted",
        }
    )
    topic, start = step["topic"], step["millis"] or step["offset"]
    partitions = [TopicPartition(topic, label, start) for label in step["labels"]]
    consumer.list_topics(topic)
    consumer.assign(consumer.offsets_for_times(partitions) if step["millis"] else partitions)

    def poll():
        if (m := consumer.poll(0.05)) is not None:
            if m.error():
                raise KafkaException(m.error())
            yield m.partition(), m.offset(), m.timestamp()[1], m.value()

    def position(label):
        return consumer.position([TopicPartition(topic, label)])[0].offset

    return poll, position, consumer.close


steps.follow(connect)
