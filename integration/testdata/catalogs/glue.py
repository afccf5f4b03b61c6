"""Serves moto's Glue, and runs the commands that catalogs_rig_test.go describes through boto3."""

import json
import logging
import sys

import boto3
from botocore.validate import ParamValidator
from moto.glue.responses import GlueResponse
from moto.server import ThreadedMotoServer

logging.disable(logging.INFO)
server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
server.start()
url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
glue = boto3.client("glue", endpoint_url=url)


def checked(action, method):
    """moto takes any input, so it is held to AWS's own model of the call first."""
    unchecked = getattr(GlueResponse, method)

    def call(self):
        shape = glue.meta.service_model.operation_model(action).input_shape
        report = ParamValidator().validate(json.loads(self.body), shape)
        if report.has_errors():
            raise ValueError(report.generate_report())
        return unchecked(self)

    setattr(GlueResponse, method, call)


for action in ("GetTable", "CreateTable", "UpdateTable", "GetDatabase", "CreateDatabase"):
    checked(action, next(m for m, a in glue.meta.method_to_api_mapping.items() if a == action))


def create(schema, name, kind, location):
    if schema not in [d["Name"] for d in glue.get_databases()["DatabaseList"]]:
        glue.create_database(DatabaseInput={"Name": schema})
    table = {"Name": name, "TableType": "VIRTUAL_VIEW", "StorageDescriptor": {"Columns": []}}
    if kind != "view":
        table |= {"TableType": "EXTERNAL_TABLE", "Parameters": {"table_type": kind.upper()}}
        table["StorageDescriptor"]["Location"] = "file:" + location
    glue.create_table(DatabaseName=schema, TableInput=table)


def run(command, schema, name, *rest):
    if command == "create":
        return create(schema, name, *rest)
    table = glue.get_table(DatabaseName=schema, Name=name)["Table"]
    storage = table["StorageDescriptor"]
    if command == "drop":
        glue.delete_table(DatabaseName=schema, Name=name)
    elif command == "annotate":
        next(c for c in storage["Columns"] if c["Name"] == "price")["Comment"] = "net"
        kept = {key: table[key] for key in ("Name", "TableType", "StorageDescriptor")}
        added = {"Description": "note", "Owner": "ada", "Parameters": table["Parameters"] | {"team": "sales"}}
        glue.update_table(DatabaseName=schema, TableInput=kept | added)
    else:
        columns = ";".join(f"{c['Name']} {c['Type']}" for c in storage["Columns"])
        notes = [table.get("Description"), table["Parameters"].get("team"), table.get("Owner")]
        notes += [c.get("Comment") for c in storage["Columns"]]
        return "\t".join([table["TableType"], storage["Location"], columns, " ".join(filter(None, notes))])


print(">", url, flush=True)
for line in sys.stdin:
    try:
        print(">", run(*line.rstrip("\n").split("\t")) or "ok", flush=True)
    except glue.exceptions.EntityNotFoundException:
        print("> missing", flush=True)
server.stop()
