"""A stand-in for Unity Catalog, which runs the commands that catalogs_rig_test.go describes.

Each request must be exactly what a model of the official client holds, and each answer is made by one.
"""

import json
import re
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

from unitycatalog.client import models

BASE, TOKEN = "/api/2.1/unity-catalog", sys.argv[1]
schemas, tables, grants = {}, {}, {}


class Refusal(Exception):
    pass


def parse(model, body):
    parsed = model.from_dict(body)
    if not holds(json.loads(parsed.to_json()), body):
        raise Refusal(400, "INVALID_ARGUMENT", f"{model.__name__} does not hold all of {body}")
    return parsed


def holds(parsed, sent):
    if isinstance(sent, dict):
        return all(key in parsed and holds(parsed[key], value) for key, value in sent.items())
    return all(map(holds, parsed, sent)) if isinstance(sent, list) else parsed == sent


def find(within, name):
    if name not in within:
        raise Refusal(404, "NOT_FOUND", f"Not found: {name}")
    return within[name]


def add(within, name, info):
    if not re.fullmatch(r"[\w@-]{1,255}", info.name, re.ASCII):
        raise Refusal(400, "INVALID_ARGUMENT", "bad name")
    if name in within:
        raise Refusal(400, "TABLE_ALREADY_EXISTS" if within is tables else "SCHEMA_ALREADY_EXISTS", name)
    within[name] = info
    return info


def create_table(body):
    table = parse(models.CreateTable, body)
    find(schemas, f"{table.catalog_name}.{table.schema_name}")
    for position, column in enumerate(table.columns):
        field = json.loads(column.type_json)
        if set(field) != {"name", "type", "nullable", "metadata"} or column.position != position:
            raise Refusal(400, "INVALID_ARGUMENT", f"bad column {column.name}")
    made = {"table_id": str(uuid.uuid4()), "owner": "me", "created_by": "me", "created_at": 1}
    name = f"{table.catalog_name}.{table.schema_name}.{table.name}"
    info = add(tables, name, models.TableInfo.from_dict(table.to_dict() | made))
    grants[name] = {}
    return info


def answer(method, path, body):
    match method, path.removeprefix(BASE + "/").split("/"):
        case "GET", ["schemas", name]:
            return find(schemas, name)
        case "POST", ["schemas"]:
            schema = models.SchemaInfo.from_dict(parse(models.CreateSchema, body).to_dict())
            find({"main": None}, schema.catalog_name)
            return add(schemas, f"{schema.catalog_name}.{schema.name}", schema)
        case "GET", ["tables", name]:
            return find(tables, name)
        case "POST", ["tables"]:
            return create_table(body)
        case "DELETE", ["tables", name]:
            find(tables, name)
            del tables[name], grants[name]
            return None
        case "GET" | "PATCH", ["permissions", "table", name]:
            for change in parse(models.UpdatePermissions, body).changes if method == "PATCH" else []:
                find(grants, name)[change.principal] = change.add
            listed = [models.PrivilegeAssignment(principal=p, privileges=g) for p, g in find(grants, name).items()]
            return models.PermissionsList(privilege_assignments=listed)
    raise Refusal(404, "ENDPOINT_NOT_FOUND", path)


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            if self.headers.get("Authorization") != "Bearer " + TOKEN:
                raise Refusal(401, "UNAUTHENTICATED", "bad token")
            with lock:
                result = answer(self.command, self.path, json.loads(body or "null"))
                status, text = 200, result.to_json() if result else ""
        except Refusal as refusal:
            status, code, message = refusal.args
            text = json.dumps({"error_code": code, "message": message})
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST = do_PATCH = do_DELETE = serve

    def log_message(self, *_):
        pass


def run(command, schema, name, kind=None, location=None):
    full = f"main.{schema}.{name}"
    if command == "create":
        schemas.setdefault(f"main.{schema}", models.SchemaInfo(catalog_name="main", name=schema))
        table = {"catalog_name": "main", "schema_name": schema, "name": name, "columns": [], "table_type": "VIEW"}
        if kind != "view":
            table |= {"table_type": "EXTERNAL", "data_source_format": kind.upper()}
            table["storage_location"] = "file://" + location.replace(" ", "%20")
        create_table(table)
    elif full not in tables:
        return "missing"
    elif command == "drop":
        answer("DELETE", f"tables/{full}", None)
    elif command == "annotate":
        tables[full].comment, tables[full].properties["team"] = "note", "sales"
        next(c for c in tables[full].columns if c.name == "price").comment = "net"
        grants[full]["ada"] = [models.Privilege.SELECT]
    else:
        table = tables[full]
        columns = ";".join(f"{c.name} {c.type_text}" for c in table.columns)
        notes = [table.comment, (table.properties or {}).get("team"), *grants[full]]
        notes += [c.comment for c in table.columns]
        return "\t".join([table.table_type.value, table.storage_location, columns, " ".join(filter(None, notes))])
    return "ok"


lock, server = threading.Lock(), HTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(f"> http://127.0.0.1:{server.server_port}", flush=True)
for line in sys.stdin:
    with lock:
        print(">", run(*line.rstrip("\n").split("\t")), flush=True)
