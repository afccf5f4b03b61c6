"""drive_confluent_kafka.py ADDRESS: follows a plan with confluent-kafka."""

import confluent_kafka
import plan


def connect(address, settings, transactional):
    producer = confluent_kafka.Producer({"bootstrap.servers": address, **settings})
    if transactional:
        producer.init_transactions()
    return producer


def send(producer, topic, records):
    errors = ["no delivery report"] * len(records)
    for i, record in enumerate(records):
        producer.produce(topic, **record, on_delivery=lambda error, _, i=i: errors.__setitem__(i, error))
    producer.flush()
    return errors


version = f"{confluent_kafka.__version__}, librdkafka {confluent_kafka.libversion()[0]}"
plan.follow(version, connect, send, confluent_kafka.Producer.close)
