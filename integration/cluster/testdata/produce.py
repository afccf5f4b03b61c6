"""produce.py ADDRESS TOPIC NAME PACE_MS: sends with an idempotent librdkafka until its input ends."""

import functools
import json
import select
import sys
import time

from confluent_kafka import Producer

address, topic, name, pace = sys.argv[1:]


def report(sent, error, _):
    print(f"failed {error}" if error else f"acknowledged {sent}", flush=True)


producer = Producer({"bootstrap.servers": address, "enable.idempotence": True})
n = 0
while not select.select([0], [], [], int(pace) / 1000)[0]:
    on_delivery = functools.partial(report, time.time_ns() // 1_000_000)
    producer.produce(topic, json.dumps({"producer": name, "n": n}), on_delivery=on_delivery)
    producer.poll(0)
    n += 1
producer.flush()
print("sent", n)
