"""What the Python consumers share. See consumers_drivers_test.go."""

import json
import sys


def say(**line):
    print(json.dumps(line), flush=True)


def follow(connect):
    """connect(address, step) returns poll, position and close."""
    for line in sys.stdin:
        step = json.loads(line)
        poll, position, close = connect(sys.argv[1], step)
        try:
            count = 0
            while count < step["count"] or any(
                position(label) < step["end"] for label in step["labels"] if step["end"]
            ):
                for label, offset, millis, value in poll():
                    text = (value or b"").decode(errors="replace")
                    say(label=label, offset=offset, millis=millis, value=text)
                    count += 1
            say(done=True)
        except Exception as error:  # noqa: BLE001
            say(done=True, error=repr(error))
        close()
