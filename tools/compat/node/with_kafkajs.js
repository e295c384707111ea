// Runs a job with kafkajs. It comes on standard input, with the fields of
// scriptJob in script_test.go, and records go to standard output.
'use strict'

const { readFileSync } = require('node:fs')
const { CompressionTypes, Kafka, Partitioners, logLevel } = require('kafkajs')

const codecs = { none: CompressionTypes.None, gzip: CompressionTypes.GZIP }

async function connectProducer(kafka, options) {
  const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner, ...options })
  await producer.connect()
  return producer
}

async function produce(kafka, job) {
  const producer = await connectProducer(kafka, {})
  await producer.send({ topic: job.topic, compression: codecs[job.codec], messages: job.records })
  await producer.disconnect()
}

async function transact(kafka, job) {
  const producer = await connectProducer(kafka, { transactionalId: job.topic, idempotent: true, maxInFlightRequests: 1 })
  for (const { records, partition, offset, commit } of job.transactions) {
    const transaction = await producer.transaction()
    await transaction.send({ topic: job.topic, messages: records })
    await transaction.sendOffsets({
      consumerGroupId: job.group,
      topics: [{ topic: job.topic, partitions: [{ partition, offset: String(offset) }] }],
    })
    await (commit ? transaction.commit() : transaction.abort())
  }
  await producer.disconnect()
}

async function consume(kafka, job) {
  // Stopping waits out a fetch, and the default is five seconds.
  const consumer = kafka.consumer({ groupId: job.group, maxWaitTimeInMs: 500 })
  await consumer.connect()
  await consumer.subscribe({ topic: job.topic, fromBeginning: true })
  const lines = []
  await new Promise((resolve, reject) => {
    consumer.on(consumer.events.CRASH, ({ payload }) => payload.restart || reject(payload.error))
    const eachMessage = async ({ partition, message }) => {
      if (lines.push(`${partition}\t${message.key}\t${message.value}\n`) === job.count) resolve()
    }
    consumer.run({ eachMessage }).catch(reject)
  })
  await consumer.disconnect() // commits
  process.stdout.write(lines.join(''))
}

const job = JSON.parse(readFileSync(0, 'utf8'))
const toStandardError = () => ({ log }) => console.error(JSON.stringify(log))
const kafka = new Kafka({ brokers: [job.addr], logLevel: logLevel.WARN, logCreator: toStandardError })
const actions = { produce, transact, consume }
actions[job.action](kafka, job) // a rejection ends the process with an error
