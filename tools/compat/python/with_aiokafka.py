"""Runs a job with aiokafka."""

import asyncio

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from job import emit, encoded, read


async def send(producer, topic, records):
    await asyncio.gather(*[await producer.send(topic, key=key, value=value) for key, value in encoded(records)])


async def produce(job):
    codec = None if job.codec == "none" else job.codec
    async with AIOKafkaProducer(bootstrap_servers=job.addr, compression_type=codec) as producer:
        await send(producer, job.topic, job.records)


async def transact(job):
    async with AIOKafkaProducer(bootstrap_servers=job.addr, transactional_id=job.topic) as producer:
        for transaction in job.transactions:
            await producer.begin_transaction()
            await send(producer, job.topic, transaction.records)
            offsets = {TopicPartition(job.topic, transaction.partition): transaction.offset}
            await producer.send_offsets_to_transaction(offsets, job.group)
            if transaction.commit:
                await producer.commit_transaction()
            else:
                await producer.abort_transaction()


async def consume(job):
    async with AIOKafkaConsumer(
        job.topic,
        bootstrap_servers=job.addr,
        group_id=job.group,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
    ) as consumer:  # commits as it stops
        for _ in range(job.count):
            message = await consumer.getone()
            emit(message.partition, message.key, message.value)


if __name__ == "__main__":
    job = read()
    asyncio.run({"produce": produce, "transact": transact, "consume": consume}[job.action](job))
