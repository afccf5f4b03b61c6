"""produce.py ADDRESS RECORDS TOPICS: sends the records with confluent-kafka, once for each topic and its settings."""

import base64
import json
import sys

from confluent_kafka import Producer


def binary(text):
    return None if text is None else base64.b64decode(text)


def send(address, records, topic, settings):
    results = []
    producer = Producer({"bootstrap.servers": address, **(settings or {})})
    for record in records:
        producer.produce(
            topic,
            key=binary(record["Key"]),
            value=binary(record["Value"]),
            headers=[(header["Key"], binary(header["Value"])) for header in record["Headers"]],
            on_delivery=lambda error, _: results.append(error),
        )
    producer.flush(120)
    if results != [None] * len(records):
        sys.exit(f"{topic}: {len(results)} of {len(records)} answered, errors: {set(map(str, filter(None, results)))}")


with open(sys.argv[2]) as file:
    records = json.load(file)
for topic, settings in json.loads(sys.argv[3]).items():
    send(sys.argv[1], records, topic, settings)
