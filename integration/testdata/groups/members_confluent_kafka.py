"""SERVER: members of groups, with confluent-kafka."""

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from members import serve

MANNERS = {
    "cooperative": {"partition.assignment.strategy": "cooperative-sticky"},
    "static": {"group.instance.id": "only"},
    "new": {"group.protocol": "consumer"},
    "copy": {"enable.auto.commit": False},
}


def consume(server, name, topic, manner, wanted):
    common = {"bootstrap.servers": server, "reconnect.backoff.max.ms": 500}
    settings = {"group.id": topic, "auto.offset.reset": "earliest", "auto.commit.interval.ms": 200}
    if manner != "new":
        settings["heartbeat.interval.ms"] = 200
    consumer = Consumer(common | settings | MANNERS.get(manner, {}))
    producer = None
    if manner == "copy":
        # After bootstrapping anew, librdkafka waits for a coordinator that it has dropped.
        producer = Producer(common | {"transactional.id": name, "metadata.recovery.strategy": "none"})
        producer.init_transactions()
    consumer.subscribe([topic])
    while wanted():
        message = consumer.poll(0.1)
        if message is None:
            continue
        if message.error():
            raise KafkaException(message.error())
        if producer is None or copy(consumer, producer, message):
            yield message.value()
    consumer.close()


def copy(consumer, producer, message):
    topic, partition, offset = message.topic(), message.partition(), message.offset()
    member = consumer.consumer_group_metadata()
    producer.begin_transaction()
    producer.produce(topic + "-out", message.value())
    try:
        producer.send_offsets_to_transaction([TopicPartition(topic, partition, offset + 1)], member)
        producer.commit_transaction()
    except KafkaException as failure:
        if not failure.args[0].txn_requires_abort():
            raise
        producer.abort_transaction()
        consumer.seek(TopicPartition(topic, partition, offset))
        return False
    return True


serve(consume)
