"""Telling a topic from a later one of the same name."""


def is_same_topic(one_id: str, other_id: str) -> bool:
    """An empty id is no evidence of a change.

    Brokers before Kafka 2.8 give none, and during an upgrade some give one while others do not.
    """
    return not one_id or not other_id or one_id == other_id
