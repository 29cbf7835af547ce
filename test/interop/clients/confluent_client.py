"""Follows the contract in ../peers/clients.ts."""

import sys
from select import select

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition


def check(error, _message):
    if error:
        raise KafkaException(error)


def produce(bootstrap, topic, codec):
    producer = Producer(
        {"bootstrap.servers": bootstrap, "compression.type": codec, "enable.idempotence": True}
    )
    for line in sys.stdin.buffer:
        key, value = line.rstrip(b"\n").split(b"\t")
        producer.produce(topic, key=key, value=value, on_delivery=check)
        producer.poll(0)
    producer.flush()


def consume(bootstrap, topic):
    # This binding insists on a group id, even for a consumer that joins no group.
    consumer = Consumer(
        {
            "bootstrap.servers": bootstrap,
            "group.id": "unused",
            "enable.auto.commit": False,
            "auto.offset.reset": "error",
            "check.crcs": True,
        }
    )
    partitions = consumer.list_topics(topic).topics[topic].partitions
    consumer.assign([TopicPartition(topic, each, OFFSET_BEGINNING) for each in partitions])
    while True:
        show(consumer.poll())


def join(bootstrap, topic, group, protocol):
    consumer = Consumer(
        {
            "bootstrap.servers": bootstrap,
            "group.id": group,
            "group.protocol": protocol,
            "auto.offset.reset": "earliest",
            "auto.commit.interval.ms": 200,
        }
    )
    consumer.subscribe([topic])
    while not select([sys.stdin], [], [], 0)[0]:
        if (record := consumer.poll(0.1)) is not None:
            show(record)
    consumer.close()


def show(record):
    check(record.error(), record)
    text = record.key().decode(), record.value().decode()
    print(record.partition(), record.offset(), *text, sep="\t", flush=True)


{"produce": produce, "consume": consume, "join": join}[sys.argv[1]](*sys.argv[2:])
