"""Writes each `KEY<tab>VALUE` line of the input, exactly once and in order.

Usage: python produce.py TARGET TOPIC < FILE
"""

import itertools
import sys
import time

from connection import connect, settle
from keelson.v1 import log_pb2, log_pb2_grpc

target, topic = sys.argv[1:]
log = log_pb2_grpc.LogServiceStub(connect(target))
handle = settle(log.OpenProducer, log_pb2.OpenProducerRequest(topic=topic)).producer_handle

for sequence in itertools.count():
    lines = [line.rstrip(b"\r\n") for line in itertools.islice(sys.stdin.buffer, 100)]
    if not lines:
        break
    pairs = [line.partition(b"\t") for line in lines]
    request = log_pb2.ProduceRequest(
        topic=topic,
        records=[log_pb2.Record(key=key, value=value) for key, _, value in pairs],
        producer_handle=handle,
        sequence=sequence,
    )
    # Each partition succeeds or fails by itself. A repeat writes only what is missing.
    while (response := settle(log.Produce, request)).failed_count:
        for result in response.results:
            if result.HasField("error") and not result.error.retriable:
                sys.exit(result.error.message)
        time.sleep(0.1)
