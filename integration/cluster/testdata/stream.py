"""stream.py ADDRESS PROTO TABLE NAME PACE_MS: feeds one persistent gRPC stream until its input ends.

The client is generated from PROTO. It resumes the stream after UNAVAILABLE, and ends at any other error.
"""

import itertools
import json
import select
import sys
import tempfile
import threading
import time
from pathlib import Path

import grpc
import grpc_tools
from grpc_tools import protoc

address, proto, table, name, pace = sys.argv[1:]
with tempfile.TemporaryDirectory() as generated:
    paths = [f"-I{Path(proto).parent}", f"-I{Path(grpc_tools.__file__).parent / '_proto'}"]
    outputs = [f"--python_out={generated}", f"--grpc_python_out={generated}"]
    assert protoc.main(["", *paths, *outputs, Path(proto).name]) == 0
    sys.path.insert(0, generated)
    import zerobus_pb2 as pb
    import zerobus_pb2_grpc as rpc

Request = pb.PersistentStreamRequest
stream_id, acknowledged, finished = None, 0, False
made = []  # when each record was
changed = threading.Condition()


def make():
    global finished
    while not finished:
        ended = bool(select.select([0], [], [], int(pace) / 1000)[0])
        with changed:
            made.append(time.time_ns() // 1_000_000)
            finished = ended
            changed.notify_all()


def acknowledge(stored):
    global acknowledged
    assert stored >= acknowledged, f"{acknowledged} records were acknowledged, and {stored} are stored"
    for sent in made[acknowledged:stored]:
        print("acknowledged", sent, flush=True)
    acknowledged = stored


def feed(stub):
    global stream_id
    opened, ended = threading.Event(), threading.Event()

    def requests():
        if stream_id:
            yield Request(resume_stream={"stream_id": stream_id})
        else:
            yield Request(create_stream={"create_stream": {"table_name": table, "record_type": pb.JSON}})
        opened.wait()
        for n in itertools.count(acknowledged):
            with changed:
                changed.wait_for(lambda n=n: n < len(made) or finished)
            if ended.is_set() or n == len(made):
                return
            yield Request(ingest_record={"offset_id": n, "json_record": json.dumps({"producer": name, "n": n})})

    try:
        for response in stub.PersistentStream(requests()):
            kind = response.WhichOneof("payload")
            if kind == "create_stream_response":
                stream_id = response.create_stream_response.stream_id
            elif kind == "resume_stream_response":
                resumed = response.resume_stream_response
                acknowledge(resumed.last_committed_offset + 1 if resumed.HasField("last_committed_offset") else 0)
            elif kind == "ingest_record_response":
                acknowledge(response.ingest_record_response.durability_ack_up_to_offset + 1)
            opened.set()
    finally:
        ended.set()
        opened.set()


threading.Thread(target=make, daemon=True).start()
while not finished or acknowledged < len(made):
    try:
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        with grpc.insecure_channel(address, options) as channel:
            feed(rpc.ZerobusStub(channel))
    except grpc.RpcError as error:
        print(time.strftime("%T"), error.code(), error.details(), file=sys.stderr)
        assert error.code() == grpc.StatusCode.UNAVAILABLE
        time.sleep(0.1)
print("sent", len(made))
