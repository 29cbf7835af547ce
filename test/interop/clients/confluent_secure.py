"""Writes one record and reads it back, with the settings given as key=value lines of its input."""

import os
import sys

from confluent_kafka import Consumer, Producer, TopicPartition

topic, value = sys.argv[1:]
settings = dict(line.rstrip("\n").split("=", 1) for line in sys.stdin)


def fail(error):
    # The binding swallows an exception that a callback raises.
    print(error, file=sys.stderr, flush=True)
    os._exit(1)


def delivered(error, record):
    if error:
        fail(error)
    consumer = Consumer({**settings, "group.id": "unused", "enable.auto.commit": False})
    consumer.assign([TopicPartition(topic, record.partition(), record.offset())])
    print(consumer.poll().value().decode())
    consumer.close()


producer = Producer({**settings, "error_cb": fail})
producer.produce(topic, value=value, on_delivery=delivered)
producer.flush()
