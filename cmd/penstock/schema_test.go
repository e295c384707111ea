package main

import (
	"strings"
	"testing"
)

const orderSchema = "\ufeff{\"type\": \"record\", \"name\": \"Order\",\r\n\"fields\": [{\"name\": \"id\", \"type\": \"long\"}]}\r\n"

func TestSchemaCommands(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "")
	for name, text := range map[string]string{
		"order.avsc":  orderSchema,
		"broken.AVSC": strings.Replace(orderSchema, "long", "string", 1),
		"avro.json":   orderSchema,
		"click.json":  "\ufeff{\"type\":\r\n\"object\"}",
		"money.proto": "\ufeffsyntax = \"proto3\";\r\n// a lone CR ends this\rmessage Money { int64 cents = 1; }\r\n",
		"bill.proto":  `syntax = "proto3"; import "shop/money.proto"; import "google/protobuf/timestamp.proto"; message Bill { Money due = 1; google.protobuf.Timestamp at = 2; }`,
	} {
		sh.write(name, text)
	}
	sh.ok("schema list", "penstock schema register")
	sh.ok("schema check orders-value order.avsc")
	sh.ok("schema register orders-value order.avsc", "version 1 of orders-value")
	sh.fails("schema register orders-value avro.json", "--format")
	sh.ok("schema register orders-value avro.json --format avro", "version 1 of orders-value")
	sh.fails("schema check orders-value broken.AVSC", "reader string vs writer long")
	sh.ok("schema show orders-value", `"name": "Order"`)

	sh.fails("schema register bills-value bill.proto", "imports shop/money.proto")
	sh.ok("schema register shop/money.proto money.proto")
	sh.ok("schema register bills-value bill.proto")
	sh.ok("schema register other-value bill.proto --reference shop/money.proto=shop/money.proto@1")
	sh.ok("schema show bills-value --json", `"subject": "shop/money.proto"`)
	sh.ok("schema register clicks\u202e click.json")
	sh.ok("schema list", "bills-value 1 3 protobuf\n", `clicks\u202e 1 4 json`, "orders-value 1 1 avro\n")
	sh.completes("schema show or", "orders-value")

	sh.fails("schema delete orders-value", "--yes")
	sh.ok("schema delete orders-value --yes")
	sh.ok("schema delete orders-value --permanent --yes")
	sh.ok("schema delete other-value --version 1 --permanent --yes")
	sh.fails("schema show orders-value", "not found")
}
