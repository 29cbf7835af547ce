"""Prints a topic's records as a member of a group, at least once, over a stream.

Usage: python consume.py TARGET TOPIC GROUP
"""

import queue
import signal
import sys
import uuid

import grpc

from connection import connect, wait_out
from keelson.v1 import group_pb2, group_pb2_grpc

target, topic, group = sys.argv[1:]
groups = group_pb2_grpc.GroupServiceStub(connect(target))
subscription = group_pb2.Subscription(group=group, topics=[topic], member_id=str(uuid.uuid4()))

cursor = ""
is_leaving = False
requests = queue.SimpleQueue()


def leave(*_):
    """To close our side of the stream is to leave the group."""
    global is_leaving
    is_leaving = True
    requests.put(None)


signal.signal(signal.SIGINT, leave)
while not is_leaving:
    requests = queue.SimpleQueue()
    requests.put(group_pb2.ConsumeRequest(subscription=subscription, cursor=cursor))
    try:
        for response in groups.Consume(iter(requests.get, None)):
            for partition in response.partitions:
                for record in partition.records:
                    print(record.key.decode(), record.value.decode(), sep="\t", flush=True)
            for problem in response.errors:
                print(problem.error.message, file=sys.stderr)
            # This commits, lets go of revoked partitions, and asks for the next records.
            cursor = response.cursor
            requests.put(group_pb2.ConsumeRequest(commit=cursor))
    except grpc.RpcError as error:
        requests.put(None)
        # After ABORTED the member has lapsed, and the next stream joins again.
        if error.code() != grpc.StatusCode.ABORTED:
            wait_out(error)
