"""Runs a job with confluent-kafka, which wraps a recent librdkafka."""

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

from job import emit, encoded, read


def send(producer, topic, records):
    errors = []
    for key, value in encoded(records):
        producer.produce(topic, key=key, value=value, on_delivery=lambda error, _: errors.append(error))
    producer.flush()
    for error in errors:
        if error is not None:
            raise KafkaException(error)


def produce(job):
    producer = Producer({"bootstrap.servers": job.addr, "compression.type": job.codec, "linger.ms": 100})
    send(producer, job.topic, job.records)


def transact(job):
    producer = Producer({"bootstrap.servers": job.addr, "transactional.id": job.topic})
    group = Consumer({"bootstrap.servers": job.addr, "group.id": job.group})
    producer.init_transactions()
    for transaction in job.transactions:
        producer.begin_transaction()
        send(producer, job.topic, transaction.records)
        offsets = [TopicPartition(job.topic, transaction.partition, transaction.offset)]
        producer.send_offsets_to_transaction(offsets, group.consumer_group_metadata())
        if transaction.commit:
            producer.commit_transaction()
        else:
            producer.abort_transaction()
    group.close()


def consume(job):
    consumer = Consumer({
        "bootstrap.servers": job.addr,
        "group.id": job.group,
        "group.protocol": job.groupProtocol,
        "auto.offset.reset": "earliest",
        "check.crcs": True,
    })
    consumer.subscribe([job.topic])
    for _ in range(job.count):
        message = consumer.poll()
        if message.error():
            raise KafkaException(message.error())
        emit(message.partition(), message.key(), message.value())
    consumer.close()  # commits


if __name__ == "__main__":
    job = read()
    {"produce": produce, "transact": transact, "consume": consume}[job.action](job)
