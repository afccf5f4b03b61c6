"""Runs the members that standard input asks for. groups_drivers_test.go has the protocol."""

import sys
import threading


def serve(consume):
    """consume(server, name, topic, manner, wanted) yields values for as long as wanted() holds."""
    wanted = set()
    lock = threading.Lock()

    def say(name, text):
        with lock:
            print(name, text, flush=True)

    def run(name, topic, manner):
        try:
            for value in consume(sys.argv[1], name, topic, manner, lambda: name in wanted):
                say(name, value.decode())
            say(name, "left")
        except Exception as error:
            say(name, f"failed: {error!r}")

    for line in sys.stdin:
        verb, name, *rest = line.split()
        if verb == "leave":
            wanted.discard(name)
        else:
            wanted.add(name)
            threading.Thread(target=run, args=(name, *rest), daemon=True).start()
