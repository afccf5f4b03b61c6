"""refused.py ADDRESS TOPIC: prints what librdkafka tells two kinds of consumer and a transactional producer."""

import sys

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition

PATIENCE = 40
address, topic = sys.argv[1:]


def poll(start):
    consumer = Consumer({"bootstrap.servers": address, "group.id": "group"})
    start(consumer)
    if (message := consumer.poll(PATIENCE)) is not None and message.error():
        raise KafkaException(message.error())


for name, attempt in {
    "assign": lambda: poll(lambda consumer: consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])),
    "subscribe": lambda: poll(lambda consumer: consumer.subscribe([topic])),
    "transact": lambda: Producer({"bootstrap.servers": address, "transactional.id": "id"}).init_transactions(PATIENCE),
}.items():
    try:
        attempt()
        print(f"librdkafka {name}: no error")
    except KafkaException as error:
        print(f"librdkafka {name}: {error}")
