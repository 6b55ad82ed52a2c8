"""Times our tf.Example encoder against the protobuf library, and checks that both give the same bytes."""

import random
import sys
import time
from functools import partial
from timeit import timeit

from boxwright.records.containers.feature import Features
from boxwright.records.containers.messages import encode_example
from boxwright.records.feature_keys import to_features
from boxwright.schemas.objects import CheckedBox, Record
from boxwright.schemas.protos import example_pb2

CASES = ((5_000, 1), (150_000, 8), (150_000, 100), (3_000_000, 8))  # Bytes of the image, and boxes.
ROUNDS, CALLS = 15, 20


def with_constructor(features: Features) -> list[bytes]:
    entries = [{"key": key, "value": {f"{kind}_list": {"value": values}}} for key, (kind, values) in features.items()]
    return [example_pb2.Example(features={"feature": entries}).SerializeToString()]


def with_extend(features: Features) -> list[bytes]:
    example = example_pb2.Example()
    add = example.features.feature.add
    for key, (kind, values) in features.items():
        getattr(add(key=key).value, f"{kind}_list").value.extend(values)
    return [example.SerializeToString()]


def main() -> None:
    encoders, rng = (encode_example, with_constructor, with_extend), random.Random(0)
    for size, count in CASES:
        boxes = tuple(CheckedBox("cat", *sorted(rng.random() for _ in range(4)), area=900.0) for _ in range(count))
        record = Record("coco", "000000397133.jpg", 1, rng.randbytes(size), "jpeg", "0" * 64, 640, 480, boxes)
        features: Features = {
            key: (kind, [*map(int, values)] if kind == "int64" else values)  # The library warns about booleans.
            for key, (kind, values) in to_features(record, {"cat": 1}).items()
        }
        calls = [partial(encode, features) for encode in encoders]
        if len({b"".join(call()) for call in calls}) > 1:
            sys.exit("The encoders give different bytes.")
        rounds = [[timeit(call, timer=time.process_time, number=CALLS) for call in calls] for _ in range(ROUNDS)]
        ours, *library = (min(seconds) / CALLS * 1e6 for seconds in zip(*rounds, strict=True))
        print(f"{size:,} bytes, {count} boxes: ours {ours:.0f} us, the library {min(library):.0f} us")


if __name__ == "__main__":
    main()
