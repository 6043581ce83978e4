import random

from weir._resp import Parser, Reply


def random_reply(rng: random.Random, depth: int) -> Reply:
    kind = rng.randrange(3 if depth < 3 else 2)
    if kind == 0:
        return rng.choice([rng.randrange(100), 2**53 - 1])
    if kind == 1:
        return bytes(rng.choices(b"\r\n$*:-\xff", k=rng.randrange(6)))
    return [1] * 6 if rng.random() < 0.2 else [random_reply(rng, depth + 1) for _ in range(rng.randrange(8))]


def encode(reply: Reply) -> bytes:
    if isinstance(reply, list):
        return b"*%d\r\n" % len(reply) + b"".join(map(encode, reply))
    if isinstance(reply, bytes):
        return b"$%d\r\n%b\r\n" % (len(reply), reply)
    return f":{reply}\r\n".encode()


def test_replies_do_not_depend_on_how_the_input_is_cut() -> None:
    rng = random.Random(1)
    sent = [random_reply(rng, 0) for _ in range(2000)]
    data, parser, received = b"".join(map(encode, sent)), Parser(), []
    while data:
        cut = rng.randrange(1, 40)
        received += parser.feed(data[:cut])
        data = data[cut:]
    assert received == sent
