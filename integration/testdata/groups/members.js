// SERVER: runs the members that standard input asks for, with KafkaJS. groups_drivers_test.go has the protocol.
const readline = require("node:readline");
const { Kafka, logLevel } = require("kafkajs");

const kafka = new Kafka({
  brokers: [process.argv[2]],
  logLevel: logLevel.WARN,
  logCreator: () => ({ log }) => console.error(JSON.stringify(log)),
});
const members = new Map();

async function join(name, topic) {
  const consumer = kafka.consumer({ groupId: topic, heartbeatInterval: 200, maxWaitTimeInMs: 200 });
  members.set(name, consumer);
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });
  await consumer.run({ eachMessage: async ({ message }) => console.log(`${name} ${message.value}`) });
}

async function leave(name) {
  await members.get(name).disconnect();
  console.log(`${name} left`);
}

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const [verb, name, topic] = line.split(" ");
  (verb === "leave" ? leave(name) : join(name, topic)).catch((error) => console.log(`${name} failed: ${error}`));
});
