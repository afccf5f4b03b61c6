"""What the Python drivers share. See matrix_driver_test.go."""

import base64
import json
import sys


def binary(text):
    return None if text is None else base64.b64decode(text)


def arguments(record):
    """Returns the keyword arguments of a send, which the three libraries name alike."""
    named = {
        "key": binary(record["key"]),
        "value": binary(record["value"]),
        "headers": [(header["key"], binary(header["value"])) for header in record["headers"]],
    }
    if record["partition"] is not None:
        named["partition"] = record["partition"]
    return named


def follow(version, connect, send, close, wait=lambda result: result):
    """Runs the steps on standard input. A library whose calls must be awaited says how in wait."""
    print(json.dumps(version), flush=True)
    producer = topic = None
    for step in map(json.loads, sys.stdin):
        if step["topic"] != topic:
            if topic:
                wait(close(producer))
            producer, topic = wait(connect(sys.argv[1], step["settings"], bool(step["end"]))), step["topic"]
        if step["end"]:
            wait(producer.begin_transaction())
        errors = wait(send(producer, topic, [arguments(record) for record in step["records"]]))
        if step["end"]:
            wait(producer.commit_transaction() if step["end"] == "commit" else producer.abort_transaction())
        print(json.dumps(["" if error is None else repr(error) for error in errors]), flush=True)
    if topic:
        wait(close(producer))
