"""refused.py KAFKA TOPIC: prints what becomes of one batch with bad records, and then of a pipelined run."""

import sys

from confluent_kafka import Producer

settings = {"bootstrap.servers": sys.argv[1], "enable.idempotence": True, "log_level": 0}


def send(producer, values):
    outcomes = {}
    producer.list_topics(sys.argv[2], timeout=60)
    for i, value in enumerate(values):
        producer.produce(sys.argv[2], value, partition=0, on_delivery=lambda error, _, i=i: outcomes.update({i: error}))
    producer.flush(60)
    for i in range(len(values)):
        print(outcomes[i] or "stored")


whole = Producer(settings | {"linger.ms": 60_000, "batch.num.messages": 4})
send(whole, ['{"n":-1}', '{"n":"x"}', '{"n":-2}', '{"n":'])
send(whole, [f'{{"n":{i}}}' for i in range(4)])
send(
    Producer(settings | {"batch.num.messages": 1}),
    ['{"n":"x"}' if i % 10 == 5 else f'{{"n":{i}}}' for i in range(4, 30)],
)
