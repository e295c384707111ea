"""One kind of record, an order, in each of the three formats.

An order has a nested address whose schema is a reference, a list of structs, a map and
a time. Its schema comes in three versions: FIRST, EXTENDED with a coupon, and BROKEN,
which no longer reads the others' numbers.
"""

import json

from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2

FIRST, EXTENDED, BROKEN = range(3)


class Format:
    """A version's serializer and deserializer, and the subject that its schema refers to."""

    def message(self, order):
        """Returns the order as the serializer takes it and the deserializer gives it."""
        return order


def referring(registry, schema_type, schema, name, subject, referred):
    """Registers the referred schema, and returns the one that knows it by name."""
    registry.register_schema(subject, Schema(json.dumps(referred), schema_type))
    return Schema(json.dumps(schema), schema_type, [SchemaReference(name, subject, 1)])


class Avro(Format):
    referred_subject = "address-avro"

    def __init__(self, registry, version):
        def record(name, **fields):
            return {"type": "record", "name": name, "fields": [{"name": name, "type": kind} for name, kind in fields.items()]}

        order = record(
            "shop.Order",
            number="boolean" if version == BROKEN else "long",
            address="shop.Address",
            lines={"type": "array", "items": record("Line", sku="string", price="double")},
            counts={"type": "map", "values": "long"},
            placed={"type": "long", "logicalType": "timestamp-micros"},
        )
        if version != FIRST:
            order["fields"].append({"name": "coupon", "type": ["null", "string"], "default": None})
        schema = referring(registry, "AVRO", order, "shop.Address", self.referred_subject, record("shop.Address", city="string"))
        self.serializer, self.deserializer = AvroSerializer(registry, schema), AvroDeserializer(registry)


class JSON(Format):
    referred_subject = "address-json"

    def __init__(self, registry, version):
        # A property can be added compatibly only to an object that allowed no others.
        def closed(**properties):
            return {"type": "object", "properties": properties, "additionalProperties": False}

        order = closed(
            number={"type": "boolean" if version == BROKEN else "integer"},
            address={"$ref": "address.json"},
            lines={"type": "array", "items": closed(sku={"type": "string"}, price={"type": "number"})},
            counts={"type": "object", "additionalProperties": {"type": "integer"}},
            placed={"type": "string", "format": "date-time"},
        )
        order["title"] = "Order"
        if version != FIRST:
            order["properties"]["coupon"] = {"type": "string"}
        schema = referring(registry, "JSON", order, "address.json", self.referred_subject, closed(city={"type": "string"}))
        self.serializer, self.deserializer = JSONSerializer(schema, registry), JSONDeserializer(None, schema_registry_client=registry)

    def message(self, order):
        return order | {"placed": order["placed"].isoformat()}


ADDRESS_PROTO = """
name: "shop/address.proto" package: "shop" syntax: "proto3"
message_type { name: "Address" field { name: "city" number: 1 type: TYPE_STRING } }
"""

# Order is not the file's first message, so its frames have an index.
ORDER_PROTO = """
name: "shop/order.proto" package: "shop" syntax: "proto3"
dependency: ["shop/address.proto", "google/protobuf/timestamp.proto"]
message_type {
  name: "Line"
  field { name: "sku" number: 1 type: TYPE_STRING }
  field { name: "price" number: 2 type: TYPE_DOUBLE }
}
message_type {
  name: "Order"
  field { name: "number" number: 1 type: %s }
  field { name: "address" number: 2 type: TYPE_MESSAGE type_name: ".shop.Address" }
  field { name: "lines" number: 3 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".shop.Line" }
  field { name: "counts" number: 4 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".shop.Order.CountsEntry" }
  field { name: "placed" number: 5 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
  %s
  nested_type {
    name: "CountsEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING }
    field { name: "value" number: 2 type: TYPE_INT64 }
  }
}
"""


def file_descriptor(text):
    """Parses a FileDescriptorProto, and gives its fields the label that protoc would."""
    file = text_format.Parse(text, descriptor_pb2.FileDescriptorProto())
    for outer in file.message_type:
        for message in (outer, *outer.nested_type):
            for field in message.field:
                if not field.HasField("label"):
                    field.label = field.LABEL_OPTIONAL
    return file.SerializeToString()


class Protobuf(Format):
    referred_subject = "shop/address.proto"  # the serializer registers it

    def __init__(self, registry, version):
        number = "TYPE_DOUBLE" if version == BROKEN else "TYPE_INT64"
        coupon = "" if version == FIRST else 'field { name: "coupon" number: 6 type: TYPE_STRING }'
        pool = descriptor_pool.DescriptorPool()
        pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
        pool.AddSerializedFile(file_descriptor(ADDRESS_PROTO))
        pool.AddSerializedFile(file_descriptor(ORDER_PROTO % (number, coupon)))
        self.order_class = message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Order"))
        self.serializer = ProtobufSerializer(self.order_class, registry)
        self.deserializer = ProtobufDeserializer(self.order_class, schema_registry_client=registry)

    def message(self, order):
        return self.order_class(**order)
