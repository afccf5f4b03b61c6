"""persistent.py ADDRESS PROTO: feeds one persistent stream until its input ends, with a client generated from PROTO.

For each line of input, and at the end, it prints how many records are acknowledged.
"""

import itertools
import json
import os
import sys
import tempfile
import threading
import time
from pathlib import Path

import grpc
import grpc_tools
from grpc_tools import protoc

RECORDS = 3  # for each offset
IN_FLIGHT = 200

address, proto = sys.argv[1], Path(sys.argv[2])
with tempfile.TemporaryDirectory() as generated:
    paths = [f"-I{proto.parent}", f"-I{Path(grpc_tools.__file__).parent / '_proto'}"]
    assert protoc.main(["", *paths, f"--python_out={generated}", f"--grpc_python_out={generated}", proto.name]) == 0
    sys.path.insert(0, generated)
    import zerobus_pb2 as pb
    import zerobus_pb2_grpc as rpc

Request = pb.PersistentStreamRequest
stream_id, acknowledged = None, 0
finishing = threading.Event()


def connect():
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    return grpc.insecure_channel(address, options)


def creation(table):
    return Request(create_stream={"create_stream": {"table_name": table, "record_type": pb.JSON}})


def message(offset):
    padding = " " * (10_000 if offset % 50 == 7 else 0)
    records = [json.dumps({"n": RECORDS * offset + i}) + padding for i in range(RECORDS)]
    return Request(ingest_record_batch={"offset_id": offset, "json_batch": {"records": records}})


def feed(stub):
    global stream_id, acknowledged
    opened, room = threading.Event(), threading.Semaphore(IN_FLIGHT)

    def requests():
        yield Request(resume_stream={"stream_id": stream_id}) if stream_id else creation("c.s.once")
        opened.wait()
        for offset in itertools.count(acknowledged):
            if finishing.is_set() or not room.acquire():
                return
            yield message(offset)

    try:
        for response in stub.PersistentStream(requests()):
            kind = response.WhichOneof("payload")
            if kind == "create_stream_response":
                stream_id = response.create_stream_response.stream_id
            elif kind == "resume_stream_response":
                stored = response.resume_stream_response.last_committed_offset + 1
                assert stored >= acknowledged, f"{acknowledged} offsets were acknowledged, and {stored} are stored"
                print("unacknowledged but stored:", stored - acknowledged, file=sys.stderr)
                acknowledged = stored
            else:
                stored = response.ingest_record_response.durability_ack_up_to_offset + 1
                room.release(stored - acknowledged)
                acknowledged = stored
            opened.set()
    finally:
        opened.set()
        room.release(IN_FLIGHT)


def report():
    # The descriptor has no lock for the interpreter's exit to wait for.
    while os.read(0, 1):
        print(RECORDS * acknowledged, flush=True)
    finishing.set()


def expect(code, responses):
    try:
        list(responses)
    except grpc.RpcError as error:
        assert error.code() == code, error
    else:
        raise AssertionError(f"no {code}")


threading.Thread(target=report, daemon=True).start()
while True:
    try:
        with connect() as channel:
            feed(rpc.ZerobusStub(channel))
        break
    except grpc.RpcError as error:
        assert error.code() == grpc.StatusCode.UNAVAILABLE, error
        time.sleep(0.01)

with connect() as channel:
    stub = rpc.ZerobusStub(channel)
    huge = Request(ingest_record={"offset_id": 0, "json_record": " " * (10 << 20)})
    expect(grpc.StatusCode.OUT_OF_RANGE, stub.PersistentStream(iter([creation("c.s.once"), huge])))
    expect(grpc.StatusCode.INVALID_ARGUMENT, stub.PersistentStream(iter([creation("c.s.once"), message(1)])))
    raw = channel.stream_stream("/databricks.zerobus.Zerobus/EphemeralStream")
    expect(grpc.StatusCode.INVALID_ARGUMENT, raw(iter([b"not Protobuf"])))
    for _ in range(2):
        stub.RetireStream(pb.RetireStreamRequest(table_name="c.s.once", stream_id=stream_id))
    expect(grpc.StatusCode.NOT_FOUND, stub.PersistentStream(iter([Request(resume_stream={"stream_id": stream_id})])))
print(RECORDS * acknowledged, flush=True)
