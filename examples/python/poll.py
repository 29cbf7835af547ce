"""Prints a topic's records as a member of a group, at least once, with unary calls.

Usage: python poll.py TARGET TOPIC GROUP
"""

import sys
import uuid

import grpc

from connection import connect, settle
from keelson.v1 import group_pb2, group_pb2_grpc

target, topic, group = sys.argv[1:]
groups = group_pb2_grpc.GroupServiceStub(connect(target))
subscription = group_pb2.Subscription(group=group, topics=[topic], member_id=str(uuid.uuid4()))

cursor = ""
try:
    while True:
        request = group_pb2.PollRequest(subscription=subscription, cursor=cursor, max_wait_ms=1000)
        polled = settle(groups.Poll, request)
        cursor = polled.cursor
        for partition in polled.partitions:
            for record in partition.records:
                print(record.key.decode(), record.value.decode(), sep="\t", flush=True)
        for problem in polled.errors:
            print(problem.error.message, file=sys.stderr)
        try:
            settle(groups.Commit, group_pb2.CommitRequest(cursor=cursor))
        except grpc.RpcError as error:
            # The member has lapsed. Its next poll joins again.
            if error.code() != grpc.StatusCode.ABORTED:
                raise
except KeyboardInterrupt:
    if cursor:
        settle(groups.LeaveGroup, group_pb2.LeaveGroupRequest(cursor=cursor))
