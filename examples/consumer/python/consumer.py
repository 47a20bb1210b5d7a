"""A consumer that reports its failures to the EHS. Usage: consumer.py BROKERS SERVICE TOPIC ERROR_TOPIC"""

import json
import sys
import traceback
from collections.abc import Callable
from urllib.parse import urlencode

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition


def run(brokers: str, service: str, topic: str, error_topic: str, handle: Callable[[Message], None]) -> None:
    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
    consumer = Consumer({
        "bootstrap.servers": brokers, "group.id": service, "auto.offset.reset": "earliest",
        "enable.auto.offset.store": False, "auto.commit.interval.ms": 1000,  # commits only what is stored below
    })
    consumer.subscribe([topic])
    # Tells the EHS that this group skips resends for others.
    skips = "ehs?" + urlencode({"service": service})
    try:
        while True:
            if (m := consumer.poll(1)) is None:
                continue
            partition, offset = m.partition(), m.offset()
            if m.error() or partition is None or offset is None:
                raise KafkaException(m.error())
            try:
                if is_for(service, topic, m):
                    handle(m)
            except Exception as failure:
                report(producer, error_topic, service, m, failure)
            consumer.store_offsets(offsets=[TopicPartition(topic, partition, offset + 1, skips)])
    finally:
        consumer.close()


def is_for(service: str, topic: str, m: Message) -> bool:
    headers = dict(m.headers() or [])
    copied = headers.get("ehs-resend-topic", topic.encode()) != topic.encode()  # from a resend on another topic
    return copied or headers.get("jeap_eh_target_service") in (None, b"", service.encode())


def report(producer: Producer, error_topic: str, service: str, m: Message, failure: Exception) -> None:
    """Returns once Kafka has acknowledged the report, and raises otherwise."""
    fields = {
        "topic": m.topic(), "partition": m.partition(), "offset": m.offset(), "timestamp": m.timestamp()[1],
        "service": service, "group": service, "code": type(failure).__name__, "message": str(failure)[:4000],
        "temporality": "temporary" if isinstance(failure, (ConnectionError, TimeoutError)) else "permanent",
        "stack-trace": "".join(traceback.format_exception(failure))[-16000:],
    }
    own = m.headers()
    headers = own.copy() if isinstance(own, list) else []
    headers += [(f"ehs-{name}", str(value).encode(errors="replace")) for name, value in fields.items()]
    results: list[KafkaError | None] = []
    producer.produce(error_topic, m.value(), m.key(), headers=headers, on_delivery=lambda error, _: results.append(error))
    producer.flush()
    if results[0] is not None:
        raise KafkaException(results[0])


def print_order(m: Message) -> None:
    print("order", json.loads(m.value() or b"")["id"], flush=True)


if __name__ == "__main__":
    brokers, service, topic, error_topic = sys.argv[1:]
    run(brokers, service, topic, error_topic, print_order)
