"""Follows the contract in ../bank.interop.ts."""

import faulthandler
import sys
import time

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

bootstrap, transactional_id = sys.argv[1:]
consumer = Consumer(
    {
        "bootstrap.servers": bootstrap,
        "group.id": "bank",
        "isolation.level": "read_committed",
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
        "session.timeout.ms": 3000,
        "heartbeat.interval.ms": 300,
    }
)
producer = Producer(
    {
        "bootstrap.servers": bootstrap,
        "transactional.id": transactional_id,
        "transaction.timeout.ms": 6000,
    }
)

# A rebalance happens inside poll(), and voids what was gathered before it.
revoked = []


def persist(step, *args):
    """Exits if the step gets nowhere. On a dead group coordinator, librdkafka can ignore its timeout."""
    faulthandler.dump_traceback_later(10, exit=True)
    try:
        while True:
            try:
                return step(*args, 2)
            except KafkaException as error:
                if not error.args[0].retriable():
                    raise
    finally:
        faulthandler.cancel_dump_traceback_later()


def apply(transfers):
    producer.begin_transaction()
    offsets = {}
    for transfer in transfers:
        number, source, target, amount = transfer.value().decode().split()
        producer.produce("entries", key=source, value=f"{number} -{amount}")
        producer.produce("entries", key=target, value=f"{number} {amount}")
        offsets[transfer.partition()] = transfer.offset() + 1
    producer.flush()
    print("open", flush=True)
    time.sleep(0.1)
    positions = [TopicPartition("transfers", *each) for each in offsets.items()]
    persist(producer.send_offsets_to_transaction, positions, consumer.consumer_group_metadata())
    persist(producer.commit_transaction)
    print("committed", flush=True)


def gather():
    """Up to 20 transfers, all from the current assignment."""
    transfers = []
    while len(transfers) < 20:
        record = consumer.poll(0 if transfers else 0.1)
        if revoked:
            revoked.clear()
            transfers.clear()
        if record is None:
            break
        if not record.error():
            transfers.append(record)
    return transfers


persist(producer.init_transactions)
consumer.subscribe(["transfers"], on_revoke=lambda *_: revoked.append(True))
while True:
    batch = gather()
    try:
        if batch:
            apply(batch)
    except KafkaException as failure:
        print(failure, file=sys.stderr)
        # If the error was fatal, this raises too, and the program ends.
        persist(producer.abort_transaction)
        firsts = {record.partition(): record.offset() for record in reversed(batch)}
        for first in firsts.items():
            consumer.seek(TopicPartition("transfers", *first))
