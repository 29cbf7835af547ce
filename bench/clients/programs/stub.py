"""A generated stub, with a stream and a thread for each partition."""

from concurrent.futures import ThreadPoolExecutor
from threading import Semaphore
from time import perf_counter

from connection import connect
from jobs import serve
from keelson.v1 import log_pb2, log_pb2_grpc

RECORDS_PER_REQUEST = 100
WINDOW = 4


def on_each_partition(job, work):
    channels = {node: connect(node) for node in job.nodes}
    stubs = [log_pb2_grpc.LogServiceStub(channels[node]) for node in job.nodes]
    start = perf_counter()
    with ThreadPoolExecutor(job.partitions) as threads:
        count = sum(threads.map(work, stubs, range(job.partitions)))
    seconds = perf_counter() - start
    for channel in channels.values():
        channel.close()
    return count, seconds, count


def produce(job, values):
    end = perf_counter() + job.seconds

    def write(log, partition):
        window = Semaphore(WINDOW)

        def requests():
            number = partition
            while window.acquire() and perf_counter() < end:
                request = log_pb2.ProduceRequest(topic=job.topic)
                for _ in range(RECORDS_PER_REQUEST):
                    request.records.add(value=values[number % len(values)], partition=partition)
                    number += job.partitions
                yield request

        count = 0
        for response in log.ProduceStream(requests()):
            assert response.failed_count == 0, response
            count += len(response.results)
            window.release()
        return count

    return on_each_partition(job, write)


def consume(job, values):
    def read(log, partition):
        count = 0
        for response in log.Read(log_pb2.ReadRequest(topic=job.topic, partition=partition, stop_at_end=True)):
            for record in response.records:
                assert record.value == values[(record.offset * job.partitions + partition) % len(values)]
            count += len(response.records)
        return count

    return on_each_partition(job, read)


serve(produce=produce, consume=consume)
