"""Logs confluent-kafka in, in each of the ways on standard input, and prints what came of it.

The input is a list of secured.Login, each with a topic.
"""

import time

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer

from job import read


def settings(login):
    common = {"bootstrap.servers": login.addr, "ssl.ca.location": login.caFile}
    if not login.mechanism:
        return common | {"security.protocol": "SSL", "ssl.certificate.location": login.certFile, "ssl.key.location": login.keyFile}
    common |= {"security.protocol": "SASL_SSL", "sasl.mechanism": login.mechanism}
    if login.mechanism == "OAUTHBEARER":
        return common | {"oauth_cb": lambda _: (login.secret, time.time() + 3600)}
    return common | {"sasl.username": login.user, "sasl.password": login.secret}


def produce(topic, login):
    """Returns the reason for which the broker refused the login, or None once a record is stored."""
    outcomes = []

    def on_error(error):  # after any other, the client connects again
        if error.code() == KafkaError._AUTHENTICATION:
            outcomes.append("authentication failed")
        elif "alert unknown ca" in error.str():
            outcomes.append("unknown authority")

    producer = Producer(settings(login) | {"error_cb": on_error, "log_level": 0})
    producer.produce(topic, b"hello", on_delivery=lambda error, _: outcomes.append(error))
    while not outcomes:
        producer.poll(0.05)
    producer.purge()
    return outcomes[0]


def consume(topic, login):
    consumer = Consumer(settings(login) | {"group.id": topic, "auto.offset.reset": "earliest"})
    consumer.subscribe([topic])
    while (message := consumer.poll(0.05)) is None:
        pass
    if message.error():
        raise KafkaException(message.error())
    consumer.commit(asynchronous=False)
    consumer.close()
    return message.value().decode()


if __name__ == "__main__":
    for case in read():
        print(f"{case.topic}: {produce(case.topic, case) or consume(case.topic, case)}")
