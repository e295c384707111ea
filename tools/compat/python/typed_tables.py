"""Writes orders with confluent-kafka's serializers, and reads them with its deserializers and with pyiceberg.

Arguments: the addresses of the broker's Kafka, HTTP and admin listeners.
"""

import datetime
import sys
import unittest
import urllib.request

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.serialization import MessageField, SerializationContext
from pyiceberg.catalog import load_catalog
from pyiceberg.expressions import EqualTo

import formats

kafka_addr, http_addr, admin_addr = sys.argv[1:]
KAFKA = {"bootstrap.servers": kafka_addr}
TIMEOUT_SECONDS = 30

FULL = {
    "number": 1 << 40,
    "address": {"city": "Zürich"},
    "lines": [{"sku": "pen", "price": 1.5}, {"sku": "ink", "price": -0.25}],
    "counts": {"red": 2, "blue": -3},
    "placed": datetime.datetime(2026, 3, 4, 5, 6, 7, 890123, datetime.timezone.utc),
}
EMPTY = FULL | {"number": 2, "lines": [], "counts": {}}
WITH_COUPON = FULL | {"number": 3, "coupon": "SPRING"}

COLUMNS = {
    "__raw__": "binary",
    "__err__": "string",
    "number": "long",
    "address.city": "string",
    "lines.element.sku": "string",
    "lines.element.price": "double",
    "counts.key": "string",
    "counts.value": "long",
    "placed": "timestamptz",
}


class Orders:
    """The test of one format, on a topic of its own."""

    maxDiff = None
    unused_columns = {}

    def setUp(self):
        self.topic = self.format.__name__.lower()
        self.context = SerializationContext(self.topic, MessageField.VALUE)
        self.producer = Producer(KAFKA)
        self.consumer = Consumer(KAFKA | {"group.id": self.topic, "enable.auto.commit": False, "fetch.wait.max.ms": 10})
        self.addCleanup(self.consumer.close)
        settings = {
            "bufstream.archive.kind": "ICEBERG",
            "bufstream.archive.iceberg.catalog": "local",
            "bufstream.archive.iceberg.table": f"shop.{self.topic}",
        }
        admin = AdminClient(KAFKA)
        admin.create_topics([NewTopic(self.topic, 1, config=settings)])[self.topic].result()
        self.consumer.assign([TopicPartition(self.topic, 0, 0)])

    def new_registry(self):
        """Returns a client that has cached nothing."""
        registry = SchemaRegistryClient({"url": f"http://{http_addr}"})
        self.addCleanup(registry.close)
        return registry

    def relay(self, value):
        """Produces a value, and returns it as it is consumed."""
        self.producer.produce(self.topic, value)
        self.assertEqual(self.producer.flush(TIMEOUT_SECONDS), 0)
        return self.consumer.poll(TIMEOUT_SECONDS).value()

    def send(self, version, order):
        """Takes an order from a serializer to a deserializer that must ask for its schema, and returns the row to expect."""
        writer, reader = self.format(self.new_registry(), version), self.format(self.new_registry(), version)
        raw = self.relay(writer.serializer(writer.message(order), self.context))
        self.assertEqual(reader.deserializer(raw, self.context), reader.message(order))
        return order | {"__raw__": raw, "__err__": None} | dict.fromkeys(self.unused_columns)

    def archive(self, columns):
        """Returns the table, once it has all that was sent."""
        flush = urllib.request.Request(f"http://{admin_addr}/archive/flush/{self.topic}", method="POST")
        urllib.request.urlopen(flush, timeout=TIMEOUT_SECONDS).close()
        table = load_catalog("penstock", uri=f"http://{admin_addr}/iceberg").load_table(f"shop.{self.topic}")
        schema = table.schema()
        names = (schema.find_column_name(id) for id in schema.field_ids if schema.find_type(id).is_primitive)
        found = {name.removeprefix("val."): str(schema.find_type(name)) for name in names if name.startswith("val.")}
        self.assertEqual(found, columns | self.unused_columns)
        return table

    def test_before_and_after_a_field_is_added(self):
        first = [self.send(formats.FIRST, FULL), self.send(formats.FIRST, EMPTY)]
        self.assertEqual(values(self.archive(COLUMNS).scan()), first)

        with self.assertRaises(SchemaRegistryError) as refusal:
            self.send(formats.BROKEN, FULL | {"number": True})
        self.assertEqual(refusal.exception.http_status_code, 409)
        self.assertIn("number", refusal.exception.error_message)

        truncated = self.relay(first[0]["__raw__"][:-1])
        extended = self.send(formats.EXTENDED, WITH_COUPON)
        registry = self.new_registry()
        self.assertEqual(registry.get_versions(f"{self.topic}-value"), [1, 2])
        references = registry.get_latest_version(f"{self.topic}-value").schema.references
        self.assertEqual([(each.subject, each.version) for each in references], [(self.format.referred_subject, 1)])

        table = self.archive(COLUMNS | {"coupon": "string"})
        *old, bad, new = values(table.scan())
        self.assertEqual(old, [row | {"coupon": None} for row in first])
        self.assertEqual(new, extended)
        self.assertTrue(bad.pop("__err__"))
        self.assertFalse(bad.pop("lines"))  # pyiceberg makes a null list of structs an empty one
        self.assertEqual({name: value for name, value in bad.items() if value is not None}, {"__raw__": truncated})
        self.assertEqual(values(table.scan(row_filter=EqualTo("val.number", WITH_COUPON["number"]))), [extended])


def values(scan):
    rows = scan.to_arrow().to_pylist(maps_as_pydicts="strict")
    return [row["val"] for row in sorted(rows, key=lambda row: row["kafka"]["offset"])]


class Avro(Orders, unittest.TestCase):
    format = formats.Avro


class JSON(Orders, unittest.TestCase):
    format = formats.JSON


class Protobuf(Orders, unittest.TestCase):
    format = formats.Protobuf
    unused_columns = {"sku": "string", "price": "double"}  # a record could be the file's other message


unittest.main(argv=sys.argv[:1])
