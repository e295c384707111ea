// Package compat tests Penstock with the clients that people really use. Each
// writes a real file's lines and reads them back in a consumer group: with every
// codec that it has, across a restart and, if it can, in transactions. franz-go's
// own integration suite runs here too, and pyiceberg and DuckDB query archives.
// franz-go and confluent-kafka log in, in each way that there is, always to Penstock.
// confluent-kafka's serializers use the registry, and their records become columns.
//
// It is a module of its own, to keep those clients out of the product's
// dependencies, and nothing imports it. It needs kcat, Java, Maven, Python with
// pip, and Node.js with npm; it installs pinned clients into the user's cache
// directory. With -kafka it runs against Apache Kafka instead, which shows that
// it asks only for what Kafka does. To add a client, add a row to clients.
package compat
