// driver.js ADDRESS: follows a plan with KafkaJS. See matrix_driver_test.go.
const readline = require("node:readline");
const { Kafka, CompressionCodecs, CompressionTypes } = require("kafkajs");
const LZ4 = require("@2l/kafkajs-lz4");

CompressionCodecs[CompressionTypes.Snappy] = require("kafkajs-snappy");
CompressionCodecs[CompressionTypes.LZ4] = new LZ4().codec;

// KafkaJS logs to the console, and standard output is for answers.
const answer = (value) => process.stdout.write(JSON.stringify(value) + "\n");
console.log = console.info = console.error;

// KafkaJS sends one request for each call, so a step is cut up as an application would.
const recordsPerSend = 50;

const binary = (text) => (text === null ? null : Buffer.from(text, "base64"));

function message(record) {
  const headers = {};
  for (const { key, value } of record.headers) (headers[key] ??= []).push(binary(value));
  return { key: binary(record.key), value: binary(record.value), partition: record.partition ?? undefined, headers };
}

async function send(producer, { topic, settings, records, end }) {
  const sender = end ? await producer.transaction() : producer;
  const compression = CompressionTypes[settings.compression];
  const failures = [];
  for (let i = 0; i < records.length; i += recordsPerSend) {
    const messages = records.slice(i, i + recordsPerSend).map(message);
    const failure = await sender.send({ topic, messages, compression }).then(() => "", String);
    failures.push(...messages.map(() => failure));
  }
  if (end) await sender[end]();
  return failures;
}

async function main() {
  answer(require("kafkajs/package.json").version);
  let producer, topic;
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const step = JSON.parse(line);
    if (step.topic !== topic) {
      await producer?.disconnect();
      producer = new Kafka({ brokers: [process.argv[2]] }).producer(step.settings);
      topic = step.topic;
      await producer.connect();
    }
    answer(await send(producer, step));
  }
  await producer?.disconnect();
}

main();
