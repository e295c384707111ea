"""Runs a job with kafka-python."""

from itertools import islice

from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition

from job import emit, encoded, read


def send(producer, topic, records):
    sent = [producer.send(topic, key=key, value=value) for key, value in encoded(records)]
    producer.flush()
    for future in sent:
        future.get()


def produce(job):
    codec = None if job.codec == "none" else job.codec
    with KafkaProducer(bootstrap_servers=job.addr, compression_type=codec, linger_ms=100) as producer:
        send(producer, job.topic, job.records)


def transact(job):
    with KafkaProducer(bootstrap_servers=job.addr, transactional_id=job.topic) as producer:
        producer.init_transactions()
        for transaction in job.transactions:
            producer.begin_transaction()
            send(producer, job.topic, transaction.records)
            offsets = {TopicPartition(job.topic, transaction.partition): OffsetAndMetadata(transaction.offset, "", -1)}
            producer.send_offsets_to_transaction(offsets, job.group)
            if transaction.commit:
                producer.commit_transaction()
            else:
                producer.abort_transaction()


def consume(job):
    consumer = KafkaConsumer(
        job.topic,
        bootstrap_servers=job.addr,
        group_id=job.group,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
    )
    for message in islice(consumer, job.count):
        emit(message.partition, message.key, message.value)
    consumer.close()  # commits


if __name__ == "__main__":
    job = read()
    {"produce": produce, "transact": transact, "consume": consume}[job.action](job)
