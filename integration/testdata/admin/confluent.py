"""confluent.py ADDRESS: takes the topic clicks through its life with AdminClient, and prints what it sees."""

import sys

from confluent_kafka import KafkaException, Producer, TopicCollection
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
)

settings = {"bootstrap.servers": sys.argv[1]}
admin = AdminClient(settings)


def result(futures):
    (future,) = futures.values()
    return future.result()


def refusal(futures):
    try:
        return f"accepted {result(futures)}"
    except KafkaException as error:
        return error.args[0].name()


def describe():
    return admin.describe_topics(TopicCollection(["clicks"]))


def alter(name, value, operation=AlterConfigOpType.SET):
    entry = ConfigEntry(name, value, incremental_operation=operation)
    return admin.incremental_alter_configs([ConfigResource("topic", "clicks", incremental_configs=[entry])])


print("missing", refusal(describe()), refusal(describe()))
topic = NewTopic("clicks", replica_assignment=[[1, 2], [2, 3]], num_partitions=2, config={"cleanup.policy": "compact"})
result(admin.create_topics([topic]))
print("again", refusal(admin.create_topics([topic])))
print("typo", refusal(alter("lakeward.fromat", "text")))
result(alter("lakeward.format", "text"))
result(alter("cleanup.policy", "delete", AlterConfigOpType.APPEND))
result(admin.create_partitions([NewPartitions("clicks", 4)]))
print("partitions", len(result(describe()).partitions))
configs = result(admin.describe_configs([ConfigResource("topic", "clicks")]))
print("set", *(f"{c.name}={c.value}" for c in configs.values() if not c.is_default))
print("broker", result(admin.describe_configs([ConfigResource("broker", "1")]))["auto.create.topics.enable"].value)

producer = Producer(settings)
for value in (b'{"n":1}', b'{"n":2}'):
    producer.produce("clicks", value, partition=3)
    producer.flush()
del producer
result(admin.delete_topics(["clicks"]))
print("deleted", refusal(describe()), refusal(describe()), list(admin.list_topics().topics))
