"""Prints the operations, shapes, waiters and endpoint rules of botocore's S3 and DynamoDB models as JSON Lines."""

import gzip
import json
from importlib.util import find_spec
from pathlib import Path

data = Path(find_spec("botocore").origin).parent / "data"


def load(service, name):
    (path,) = max((data / service).iterdir()).glob(name + ".json*")
    return json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())


for service in "s3", "dynamodb":
    model = load(service, "service-2")
    for record in (
        *model["operations"].values(),
        *load(service, "waiters-2")["waiters"].values(),
        *list(model["shapes"].values())[::8],
        *load(service, "endpoint-rule-set-1").get("rules", []),
    ):
        print(json.dumps(record))
