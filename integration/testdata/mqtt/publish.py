"""publish.py JOBS: runs each job of a JSON array as a Paho client, and prints what each was told.

A job publishes {"n":0}, {"n":1} and so on. See mqttJob in mqtt_test.go for its fields.
"""

import contextlib
import json
import socket
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import paho.mqtt.client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

PATIENCE = 120
WINDOW = 20
input_ended = threading.Event()


def await_server(host, port):
    """Waits for a CONNACK, since a dying server's port is open for a moment longer than its connections."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.socket() as probe:
            # On loopback, a socket can be given the port that it dials. That must not keep the server from it.
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.connect((host, port))
            probe.sendall(b"\x10\x0c\0\4MQTT\4\2\0\0\0\0")
            if probe.recv(1) == b"\x20":
                return
        time.sleep(0.02)


def connect(job, told, changed):
    five = job["Version"] == "5"
    host, port = job["Address"].rsplit(":", 1)
    client = mqtt.Client(
        mqtt.CallbackAPIVersion.VERSION2,
        client_id=job["Name"],
        clean_session=None if five else not job["Kept"],
        protocol=mqtt.MQTTv5 if five else mqtt.MQTTv311,
        reconnect_on_failure=job["Kept"],
    )

    def tell(event, code):
        with changed:
            told[f"{event}: {code}"] += 1
            changed.notify()

    def disconnected(_client, _user, _flags, code, _properties):
        tell("disconnect", code)
        # After a failed attempt to reconnect, Paho publishes again what it has already released.
        if job["Kept"] and code.is_failure:
            await_server(host, int(port))

    client.on_connect = lambda _c, _u, _flags, code, _p: tell("connect", code)
    client.on_publish = lambda _c, _u, _id, code, _p: tell("publish", code)
    client.on_subscribe = lambda _c, _u, _id, codes, _p: tell("subscribe", codes[0])
    client.on_disconnect = disconnected
    client.reconnect_delay_set(0.05, 0.05)
    if job["CA"]:
        client.tls_set(job["CA"], job["Certificate"] or None, job["Key"] or None)
    if job["User"]:
        client.username_pw_set(job["User"], job["Password"])
    options = {}
    if five and job["Kept"]:
        options = {"clean_start": False, "properties": Properties(PacketTypes.CONNECT)}
        options["properties"].SessionExpiryInterval = 3600
    client.connect(host, int(port), **options)
    client.loop_start()
    return client


def run(job):
    told, changed = Counter(), threading.Condition()

    def count(event):
        return sum(times for line, times in list(told.items()) if line.startswith(event))

    def wait(condition):
        with changed:
            if not changed.wait_for(lambda: condition() or (count("disconnect") and not job["Kept"]), PATIENCE):
                raise TimeoutError(f"{job['Name']} was told only {told}")

    client = connect(job, told, changed)
    wait(lambda: count("connect"))
    if "connect: Success" not in told:
        return {"Told": next(iter(told))}
    if job["Subscribe"]:
        client.subscribe("#")
    if job["Garbage"]:
        client.socket().sendall(b"\0\0")
    properties = None
    if job["Version"] == "5":
        properties = Properties(PacketTypes.PUBLISH)
        properties.ContentType, properties.UserProperty = "application/json", ("unit", "°C")
    sent = 0
    while sent < job["Count"] or (job["Kept"] and not input_ended.is_set()):
        client.publish(job["Topic"], f'{{"n":{sent}}}' + " " * job["Padding"], job["QoS"], properties=properties)
        sent += 1
        wait(lambda least=sent - WINDOW: count("publish") > least)
    wait(lambda: count("publish") == sent)
    with changed:
        result = {"Told": ", ".join(sorted(told)), "Sent": sent}
    client.disconnect()
    client.loop_stop()
    return result


jobs = json.loads(sys.argv[1])
with ThreadPoolExecutor(len(jobs)) as pool:
    results = pool.map(run, jobs)
    sys.stdin.read()
    input_ended.set()
    for result in results:
        print(json.dumps(result))
