"""The sample exports beside the checkout, each against what a reader of it would keep."""

import json

import pytest

from sociolect.engines import SociolectError
from tests.shared import SHARED, shared_path

CASES = {
    f"{index.parent.relative_to(SHARED)}/{name}": expected
    for index in sorted(SHARED.glob("exports/**/expected.json"))
    for name, expected in json.loads(index.read_text("utf-8")).items()
} or {"exports": {}}
REFUSALS = {
    "day/month": "--date-order",
    "HTML": "as JSON",
    "no column": "sku, price, stock",
    "IRC": "IRC log",
    "share an id": "line 2",
}


@pytest.mark.parametrize("name", CASES)
def test_sample(store, name):
    path, expected = shared_path(name), CASES[name]
    if "refuse" in expected:
        [advice] = [advice for cause, advice in REFUSALS.items() if cause in expected["refuse"]]
        with pytest.raises(SociolectError, match=advice):
            store.add(path)
        assert store.column("text") == []
        return
    store.add(path)
    rows = zip(store.column("text"), store.column("author_name"), store.column("time"), strict=True)
    texts, authors, times = zip(
        *(row for row in rows if row[0] not in expected.get("optional", ())), strict=True
    )
    assert list(texts) == expected["texts"]
    assert (times[0] and times[0][:16]) == expected["first_time"]
    if expected.get("authors_are_labels"):
        assert list(map(authors.index, authors)) == list(map(expected["authors"].index, expected["authors"]))
    else:
        assert list(authors) == expected["authors"]
    assert store.add(path).added == 0
