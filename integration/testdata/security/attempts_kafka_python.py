"""Reads attempts to produce as JSON, makes them with kafka-python, and prints the error of each."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from kafka import KafkaProducer
from kafka.errors import KafkaError


def make(attempt):
    try:
        producer = KafkaProducer(
            bootstrap_servers=attempt["Address"],
            security_protocol="SASL_SSL",
            ssl_cafile=attempt["CA"],
            sasl_mechanism=attempt["Mechanism"],
            sasl_plain_username=attempt["User"],
            sasl_plain_password=attempt["Password"],
            sasl_oauth_token_provider=SimpleNamespace(token=lambda: attempt["Token"]),
            # Its probe for the version has two seconds, which a busy machine can exceed.
            api_version=(2, 1, 0),
            max_block_ms=3000 if attempt["Hopeless"] else 120_000,
        )
        producer.send(attempt["Topic"], json.dumps({"attempt": attempt["Name"]}).encode()).get()
    except KafkaError as error:
        return attempt["Name"], repr(error)
    return attempt["Name"], ""


with ThreadPoolExecutor(8) as pool:
    print(json.dumps(dict(pool.map(make, json.load(sys.stdin)))))
