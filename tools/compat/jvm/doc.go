// Package jvm tests Penstock with the programs of an Apache Kafka
// distribution: Streams, Connect, MirrorMaker 2, the command-line tools and
// the Java client. They run unchanged, each in a process of its own; testdata
// holds the small applications that the libraries need.
//
// Nothing imports it. It needs a JDK and Maven. With -kafka it runs against
// Apache Kafka instead, which shows that it asks only for what Kafka does.
package jvm
