"""Follows the contract in ../peers/clients.ts."""

import sys
from select import select

from kafka import KafkaConsumer, KafkaProducer, TopicPartition


def produce(bootstrap, topic, codec):
    producer = KafkaProducer(
        bootstrap_servers=bootstrap.split(","),
        compression_type=None if codec == "none" else codec,
        enable_idempotence=True,
    )
    sends = []
    for line in sys.stdin.buffer:
        key, value = line.rstrip(b"\n").split(b"\t")
        sends.append(producer.send(topic, key=key, value=value))
    for send in sends:
        send.get()
    producer.close()


def consume(bootstrap, topic):
    consumer = KafkaConsumer(bootstrap_servers=bootstrap.split(","), auto_offset_reset="none")
    consumer.assign([TopicPartition(topic, each) for each in consumer.partitions_for_topic(topic)])
    consumer.seek_to_beginning()
    for record in consumer:
        show(record)


def join(bootstrap, topic, group, _protocol):
    consumer = KafkaConsumer(
        topic,
        bootstrap_servers=bootstrap.split(","),
        group_id=group,
        auto_offset_reset="earliest",
        auto_commit_interval_ms=200,
    )
    # A leader that assigned before it knew the topic joins again. If a poll times out during that
    # join, kafka-python never finishes it.
    consumer.partitions_for_topic(topic)
    while not select([sys.stdin], [], [], 0)[0]:
        for records in consumer.poll(timeout_ms=100).values():
            for record in records:
                show(record)
    consumer.close()


def show(record):
    text = record.key.decode(), record.value.decode()
    print(record.partition, record.offset, *text, sep="\t", flush=True)


{"produce": produce, "consume": consume, "join": join}[sys.argv[1]](*sys.argv[2:])
