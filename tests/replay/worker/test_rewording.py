import pytest

from goldtrace_replay.worker.rewording import Vocabulary

PRODUCTS = ["kettle", "toaster", "desk lamp", "rice cooker", "item7"]
QUERIES = [f"{product} warranty policy" for product in PRODUCTS] + ["delivery times"]


@pytest.mark.parametrize(
    ("recorded", "new"),
    [
        ("kettle warranty policy", "What is the warranty policy for kettles?"),
        ("kettle warranty policy", "KETTLE  warranty"),
        ("kettle warranty policy", "kettle warranty policy terms"),
        ("item7 warranty policy", "warranties of item7"),
        ("delivery times", "the time of deliveries"),
        ("flights from Hanoi to Hue", "flight to Hue from Hanoi"),
        ("bảo hành ấm đun", "ấm đun bảo hành"),
        ("水壶保修", "水壶的保修"),
    ],
)
def test_the_same_query_in_other_words(recorded, new):
    assert Vocabulary([*QUERIES, recorded]).is_rewording(recorded, new)


@pytest.mark.parametrize(
    ("recorded", "new"),
    [
        ("kettle warranty policy", "toaster warranty policy"),
        ("kettle warranty policy", "blender warranty policy"),
        ("kettle warranty policy", "kettle return policy"),
        ("kettle warranty policy", "warranty policy"),
        ("kettle warranty policy", "kettle"),
        ("kettle warranty policy", "kettle and toaster warranty policy"),
        ("kettle warranty policy", "kettle without warranty policy"),
        ("kettle warranty policy", "kettle warranty policy 2024"),
        ("kettle warranty policy", "kettle warranty policy -lid"),
        ("kettle warranty policy", ""),
        ("desk lamp warranty policy", "desk warranty policy"),
        ("item7 warranty policy", "item8 warranty policy"),
        ("orders in March", "orders in May"),
        ("convert 5 to 10", "convert 10 to 5"),
        ("plan A prices", "plan prices"),
        ("C++ guide", "C guide"),
        ("orders of ann@a.example", "orders of ann@b.example"),
        ("flights from Hanoi to Hue", "flights from Hue to Hanoi"),
        ("flights from Hanoi to Hue", "flights to Hanoi from Hue"),
        ("vé từ Vinh đến Huế", "vé từ Huế đến Vinh"),
        ("who founded Acme", "when Acme was founded"),
        ("水壶保修", "烤箱保修"),
        ("SELECT name FROM users", "SELECT name FROM users WHERE active"),
        ("status:open kettle", "kettle status open"),
    ],
)
def test_another_query(recorded, new):
    assert not Vocabulary([*QUERIES, recorded]).is_rewording(recorded, new)


def test_a_subject_that_most_cases_share_still_tells_its_queries_apart():
    queries = ["kettle warranty", "kettle price", "kettle manual", "toaster warranty"]
    assert not Vocabulary(queries).is_rewording("kettle warranty", "warranty")
    assert not Vocabulary(queries[:1]).is_rewording("kettle warranty", "warranty")
