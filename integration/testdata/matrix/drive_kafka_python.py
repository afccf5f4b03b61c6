"""drive_kafka_python.py ADDRESS: follows a plan with kafka-python 2.0 or later."""

import kafka
import plan
from kafka.errors import KafkaError


def connect(address, settings, transactional):
    producer = kafka.KafkaProducer(bootstrap_servers=address, **settings)
    if transactional:
        producer.init_transactions()
    return producer


def start(producer, topic, record):
    try:
        return producer.send(topic, **record)
    except (KafkaError, AssertionError, TypeError) as error:
        return error


def finish(future):
    if isinstance(future, Exception):
        return future
    try:
        future.get()
    except KafkaError as error:
        return error
    return None


def send(producer, topic, records):
    futures = [start(producer, topic, record) for record in records]
    return [finish(future) for future in futures]


plan.follow(kafka.__version__, connect, send, kafka.KafkaProducer.close)
