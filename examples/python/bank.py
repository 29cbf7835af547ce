"""Turns each transfer into a debit and a credit, exactly once, whatever is killed or frozen.

It reads {"id", "from", "to", "amount"} from the topic `transfers`, and writes two entries
{"transfer", "amount"} to the topic `ledger`, each under its account's key. Run as many as you like.

Usage: python bank.py TARGET WORKER_NAME
"""

import itertools
import json
import sys

import grpc

from connection import connect, settle
from keelson.v1 import group_pb2, group_pb2_grpc, log_pb2, transaction_pb2, transaction_pb2_grpc


def entries_of(record):
    transfer = json.loads(record.value)
    for account, sign in (transfer["from"], -1), (transfer["to"], 1):
        entry = {"transfer": transfer["id"], "amount": sign * transfer["amount"]}
        yield log_pb2.Record(key=account.encode(), value=json.dumps(entry).encode())


target, name = sys.argv[1:]
channel = connect(target)
groups = group_pb2_grpc.GroupServiceStub(channel)
transactions = transaction_pb2_grpc.TransactionServiceStub(channel)

# A worker that starts again under its name fences its predecessor, and takes over its partitions.
opening = transaction_pb2.OpenTransactionalProducerRequest(transactional_id=f"bank-{name}")
producer = settle(transactions.OpenTransactionalProducer, opening).producer
subscription = group_pb2.Subscription(
    group="bank", topics=["transfers"], instance_id=name, session_timeout_ms=6000
)

poll = group_pb2.PollRequest(subscription=subscription, max_wait_ms=1000)
for sequence in itertools.count():
    polled = settle(groups.Poll, poll)
    poll.cursor, poll.rewind = polled.cursor, False
    if not polled.partitions:
        continue
    entries = [e for p in polled.partitions for record in p.records for e in entries_of(record)]
    writes = [transaction_pb2.Write(topic="ledger", records=entries)]
    try:
        settle(transactions.Transact, transaction_pb2.TransactRequest(
            producer=producer, sequence=sequence, writes=writes, cursor=polled.cursor))
    except grpc.RpcError as error:
        if error.code() != grpc.StatusCode.ABORTED:
            raise
        poll.rewind = True
