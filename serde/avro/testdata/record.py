"""Writes confluent.json: what Confluent's Python client writes.

Run it in this folder, after: pip install 'confluent-kafka[avro]'
"""
import datetime, json

import confluent_kafka
from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import SerializationContext

reading = {"type": "record", "name": "Reading", "namespace": "iot", "fields": [
    {"name": "sensor", "type": "string"},
    {"name": "celsius", "type": "double"},
    {"name": "note", "type": ["null", "string"]},
    {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    {"name": "tags", "type": {"type": "map", "values": "int"}},
]}
noon = datetime.datetime(2024, 5, 1, 12, tzinfo=datetime.timezone.utc)

client = SchemaRegistryClient.new_client({"url": "mock://"})
vectors = {}
for topic, schema, value in [
    ("record", reading, {"sensor": "küche", "celsius": -21.5, "note": "ok", "at": noon, "tags": {"aa": 1, "b": -2, "c": 300}}),
    ("string", "string", "kitchen"),
    ("bytes", "bytes", b"\x01\x02\x03"),
]:
    write = AvroSerializer(client, json.dumps(schema), conf={"subject.name.strategy": topic_subject_name_strategy})
    data = write(value, SerializationContext(topic, "value"))
    vectors[topic] = {"schema": json.dumps(schema), "id": client.get_latest_version(topic + "-value").schema_id, "hex": data.hex()}

with open("confluent.json", "w") as result:
    json.dump({"client": confluent_kafka.__version__, "vectors": vectors}, result, indent=1)
