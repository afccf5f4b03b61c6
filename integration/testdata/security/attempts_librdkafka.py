"""Reads attempts to produce as JSON, makes them with confluent-kafka, and prints the error of each."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import KafkaError, Producer


def settings_of(attempt):
    settings = {"bootstrap.servers": attempt["Address"], "security.protocol": "SSL", "ssl.ca.location": attempt["CA"]}
    if attempt["Hopeless"]:
        settings["message.timeout.ms"] = 3000
    if attempt["Certificate"]:
        settings |= {"ssl.certificate.location": attempt["Certificate"], "ssl.key.location": attempt["Key"]}
    if attempt["Mechanism"]:
        settings |= {"security.protocol": "SASL_SSL", "sasl.mechanism": attempt["Mechanism"]}
    if attempt["Issuer"]:
        settings |= {
            "sasl.oauthbearer.method": "oidc",
            "sasl.oauthbearer.token.endpoint.url": attempt["Issuer"] + "/token",
            "sasl.oauthbearer.client.id": "robot",
            "sasl.oauthbearer.client.secret": "any",
        }
    elif attempt["Token"]:
        settings["oauth_cb"] = lambda _: (attempt["Token"], time.time() + 3600)
    elif attempt["Mechanism"]:
        settings |= {"sasl.username": attempt["User"], "sasl.password": attempt["Password"]}
    return settings


def make(attempt):
    outcomes = []

    def on_error(error):
        if error.code() == KafkaError._AUTHENTICATION:
            outcomes.append(f"authentication failed: {error.str()}")

    producer = Producer(settings_of(attempt) | {"error_cb": on_error})
    value = json.dumps({"attempt": attempt["Name"]})
    producer.produce(attempt["Topic"], value, on_delivery=lambda error, _: outcomes.append(str(error or "")))
    while not outcomes:
        producer.poll(0.1)
    producer.purge()
    return attempt["Name"], outcomes[0]


with ThreadPoolExecutor(8) as pool:
    print(json.dumps(dict(pool.map(make, json.load(sys.stdin)))))
