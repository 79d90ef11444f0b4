"""Writes confluent.json: what Confluent's Python client registers and writes.

Run it in this folder, after: pip install 'confluent-kafka[protobuf]' grpcio-tools
"""
import base64, json, os, sys, tempfile

import confluent_kafka, grpc_tools
from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import json_format
from grpc_tools import protoc

out = tempfile.mkdtemp()
known = os.path.join(os.path.dirname(grpc_tools.__file__), "_proto")
assert protoc.main(["protoc", "-I.", "-I" + known, "--python_out=" + out, "--include_imports", "-o" + out + "/set",
                    "shop/currency.proto", "shop/money.proto", "shop/order.proto"]) == 0
sys.path.insert(0, out)
from shop.order_pb2 import Basket, Order

client = SchemaRegistryClient.new_client({"url": "mock://"})
records = []
for kind, value in [
    (Order, {"orderId": "o-1", "total": {"minorUnits": "1250", "currency": "USD"}, "placedAt": "2024-05-01T12:00:00Z"}),
    (Order, {}),
    (Basket, {"counts": {"tea": 2}}),
    (Basket.Line, {"sku": "tea"}),
    (Basket.Line.Discount, {"percent": 15}),
]:
    write = ProtobufSerializer(kind, client, {"subject.name.strategy": topic_subject_name_strategy})
    data = write(json_format.ParseDict(value, kind()), SerializationContext("orders", "value"))
    records.append({"message": kind.DESCRIPTOR.full_name, "value": value, "hex": data.hex()})

subjects = []
for subject in client.get_subjects():
    found = client.get_latest_version(subject)
    references = [{"name": r.name, "subject": r.subject, "version": r.version} for r in found.schema.references]
    subjects.append({"subject": subject, "version": found.version, "id": found.schema_id, "schemaType": "PROTOBUF",
                     "schema": found.schema.schema_str, "references": references})

with open(out + "/set", "rb") as files, open("confluent.json", "w") as result:
    json.dump({"client": confluent_kafka.__version__, "files": base64.b64encode(files.read()).decode(),
               "subjects": sorted(subjects, key=lambda s: s["id"]), "records": records}, result, indent=1)
