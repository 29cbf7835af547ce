"""librdkafka, through confluent-kafka."""

from time import perf_counter

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from jobs import serve


def produce(job, values):
    failures = []
    producer = Producer(
        {
            "bootstrap.servers": job.bootstrap,
            "queue.buffering.max.kbytes": 32 * 1024,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: failures.append(error),
            **job.settings,
        }
    )
    # Or it would look the topic up only at its next scan, a second later.
    producer.list_topics(job.topic)

    def send(number):
        while True:
            try:
                return producer.produce(job.topic, values[number % len(values)], partition=number % job.partitions)
            except BufferError:
                producer.poll(0.002)

    def flush():
        # Its own wait is woken only by delivery reports, which are turned off.
        while producer.flush(0.002):
            pass

    for number in range(job.partitions):
        send(number)
    flush()
    total, start = job.partitions, perf_counter()
    while perf_counter() - start < job.seconds:
        send(total)
        total += 1
    flush()
    assert not failures, failures[0]
    return total - job.partitions, perf_counter() - start, total


def consume(job, values):
    start = perf_counter()
    consumer = Consumer(
        {
            "bootstrap.servers": job.bootstrap,
            "group.id": job.topic,
            "enable.auto.commit": False,
            "check.crcs": True,
            # By default it rests for a second whenever its queue is full.
            "fetch.queue.backoff.ms": 5,
            "fetch.wait.max.ms": 10,
        }
    )
    consumer.list_topics(job.topic)
    consumer.assign([TopicPartition(job.topic, each, OFFSET_BEGINNING) for each in range(job.partitions)])
    count = 0
    while count < job.count:
        for message in consumer.consume(min(1000, job.count - count), 0.1):
            number = message.offset() * job.partitions + message.partition()
            assert message.value() == values[number % len(values)], message.error() or number
            count += 1
    seconds = perf_counter() - start
    consumer.close()
    return count, seconds, count


serve(produce=produce, consume=consume)
