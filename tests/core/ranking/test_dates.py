from datetime import datetime, timezone

import pytest

from memcroft.ranking.dates import day_of, periods
from memcroft.ranking.periods import asked

WEDNESDAY = datetime(2024, 3, 13, 15, tzinfo=timezone.utc).timestamp()


@pytest.mark.parametrize(
    ("text", "first", "after"),
    [
        ("in May 2023", "2023-05-01", "2023-06-01"),
        ("on 7 May, 2023", "2023-05-07", "2023-05-08"),
        ("on May 7th, 2023?", "2023-05-07", "2023-05-08"),
        ("2023-05-07", "2023-05-07", "2023-05-08"),
        ("2023年5月", "2023-05-01", "2023-06-01"),
        ("during 2022", "2022-01-01", "2023-01-01"),
        ("in December", "2023-12-01", "2024-01-01"),
        ("in February", "2024-02-01", "2024-03-01"),
        ("summer 2022", "2022-06-01", "2022-09-01"),
        ("last winter", "2023-12-01", "2024-03-01"),
        ("yesterday", "2024-03-12", "2024-03-13"),
        ("last week", "2024-03-04", "2024-03-11"),
        ("last weekend", "2024-03-09", "2024-03-11"),
        ("this month", "2024-03-01", "2024-04-01"),
        ("three months ago", "2023-12-01", "2024-01-01"),
        ("in the last 3 days", "2024-03-10", "2024-03-14"),
        ("last Friday", "2024-03-08", "2024-03-09"),
        ("the last week of October 2023", "2023-10-01", "2023-11-01"),
    ],
)
def test_a_named_period_is_read(text, first, after):
    assert [tuple(map(day_of, period)) for period in periods(text, WEDNESDAY)] == [(first, after)]


@pytest.mark.parametrize(
    "text", ["May I march on?", "order ZX-2023", "it cost $2020", "31 June 2023", "2023-45-99"]
)
def test_what_is_no_date_names_no_period(text):
    assert periods(text, WEDNESDAY) == []


@pytest.mark.parametrize(
    "text", ["This may sound odd, but why?", "Step 2 may not work", "The last may be best", "this may help"]
)
def test_the_verb_may_is_no_month(text):
    assert periods(text, 1_700_000_000) == []


@pytest.mark.parametrize("text", ["What happened in May?", "What did I do last May?", "on 2 May", "May 2023"])
def test_the_month_of_may_is_still_read(text):
    assert len(periods(text, 1_700_000_000)) == 1


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("the day before yesterday", "2024-03-11", "2024-03-11"),
        ("the week before last", "2024-02-26", "2024-03-03"),
        ("Tuesday last week", "2024-03-05", "2024-03-05"),
        ("Monday, 4 March", "2024-03-04", "2024-03-04"),
        ("What did I say on the 20th?", "2024-02-20", "2024-02-20"),
        ("on 3.11.2023", "2023-11-03", "2023-11-03"),
        ("on 11/23/2023", "2023-11-23", "2023-11-23"),
        ("10-14 February", "2024-02-10", "2024-02-14"),
        ("between August 11 and August 15 2021", "2021-08-11", "2021-08-15"),
        ("from December to February", "2023-12-01", "2024-02-29"),
        ("before 3 November", "1900-01-01", "2023-11-02"),
        ("the day before 3 November", "2023-11-02", "2023-11-02"),
        ("after January", "2024-02-01", "2024-03-14"),
        ("since Monday", "2024-03-11", "2024-03-14"),
        ("the last week of August", "2023-08-25", "2023-08-31"),
        ("the second week of November", "2023-11-08", "2023-11-14"),
        ("in early June", "2023-06-01", "2023-06-10"),
        ("a few days ago", "2024-03-07", "2024-03-12"),
    ],
)
def test_the_period_that_is_asked_about(text, first, last):
    assert [(day_of(start), day_of(end - 1)) for start, end in asked(text, WEDNESDAY).periods] == [
        (first, last)
    ]


@pytest.mark.parametrize(
    "text",
    ["What should I cook today?", "I'll be away in July", "Is it open on Sunday?", "It costs 1999 euros"],
)
def test_what_does_not_look_back_asks_about_no_period(text):
    assert not asked(text, WEDNESDAY).periods
