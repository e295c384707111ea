"""Logs in to the registry with confluent-kafka, and to the catalog with pyiceberg, over TLS.

Arguments: the addresses of the broker's HTTP and admin listeners, the file of their authority, a user and its password.
The broker has the table shop.orders, with one record.
"""

import sys
import unittest

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError
from pyiceberg.catalog import load_catalog
from pyiceberg.exceptions import OAuthError, UnauthorizedError

http_addr, admin_addr, ca_file, user, password = sys.argv[1:]


def registry(settings):
    return SchemaRegistryClient({"url": f"https://{http_addr}", "ssl.ca.location": ca_file} | settings)


def catalog(**settings):
    return load_catalog("penstock", uri=f"https://{admin_addr}/iceberg", ssl={"cabundle": ca_file}, **settings)


class Logins(unittest.TestCase):
    def test_registry(self):
        login = {"basic.auth.user.info": f"{user}:{password}"}
        schema_id = registry(login).register_schema("clicks-value", Schema('"string"', "AVRO"))
        self.assertEqual(registry(login).get_schema(schema_id).schema_str, '"string"')
        with self.assertRaises(SchemaRegistryError) as refusal:
            registry({}).get_subjects()
        self.assertEqual((refusal.exception.http_status_code, refusal.exception.error_code), (401, 40101))

    def test_catalog(self):
        for login in {"credential": f"{user}:{password}"}, {"auth": {"type": "basic", "basic": {"username": user, "password": password}}}:
            self.assertEqual(catalog(**login).load_table("shop.orders").scan().to_arrow().num_rows, 1)
        self.assertRaises(UnauthorizedError, catalog)
        self.assertRaises(OAuthError, catalog, credential=f"{user}:wrong")


unittest.main(argv=sys.argv[:1])
