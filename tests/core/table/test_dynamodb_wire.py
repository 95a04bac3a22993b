import json
import tracemalloc

from memcroft.table.dynamodb import wire


def test_a_page_of_vectors_is_read_in_memory_that_six_worker_lanes_can_share():
    vector = [(number - 500) / 8 for number in range(3072)]
    item = wire.item_json({"pk": "p", "sk": "s", "card": "v_own", "v_own": vector}, lambda name: 3072)
    # DynamoDB counts four bytes a dimension, so this is its 1 MB page.
    body = f'{{"Items":[{",".join([item] * 85)}]}}'.encode()
    tracemalloc.start()
    try:
        items = [wire.decode_item(each) for each in wire.loads(body)["Items"]]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert items == [{"pk": "p", "sk": "s", "card": "v_own", "v_own": vector}] * 85
    assert peak < 16 * 1024 * 1024


def test_numbers_with_exponents_and_negative_zero_come_back_as_written():
    item = wire.item_json({"pk": "p", "sk": "s", "v_own": [-0.0, 2.0**-100, -(2.0**100)]}, lambda name: 4)
    assert json.loads(item)["v_own"]["L"][0] == {"N": "0"}
    assert wire.decode_item(wire.loads(item.encode()))["v_own"] == [0, 2.0**-100, -(2.0**100), 0]
