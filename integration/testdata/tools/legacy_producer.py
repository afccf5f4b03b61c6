"""legacy_producer.py API_VERSION SERVER MILLIS TOPIC=CODEC...: sends its input to each topic with kafka-python."""

import base64
import sys

from kafka import KafkaProducer

version, server, millis, *runs = sys.argv[1:]
records = [
    [None if field == "-" else base64.b64decode(field) for field in line.strip().split(",")] for line in sys.stdin
]
for run in runs:
    topic, codec = run.split("=")
    producer = KafkaProducer(
        bootstrap_servers=server,
        api_version=tuple(int(part) for part in version.split(".")),
        compression_type=None if codec == "none" else codec,
    )
    sent = [producer.send(topic, value, key, timestamp_ms=int(millis) - i) for i, (key, value) in enumerate(records)]
    offsets = [future.get().offset for future in sent]
    if offsets != list(range(len(records))):
        sys.exit(f"{topic} was acknowledged at {offsets}")
    producer.close()
