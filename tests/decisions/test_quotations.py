import pytest

from memoryadmin.decisions.quotations import flat, is_quoted


@pytest.mark.parametrize(
    ("memory", "prompt", "expected"),
    [
        ("Likes green tea.", "Facts:\n- likes  GREEN tea", True),
        ("Likes green tea", "Likes green tea", True),
        ("Likes green tea", "Dislikes green tea", False),
        ("Likes green tea", "Likes green teams", False),
        ("Likes green tea", "Dislikes green tea? No: likes green tea.", True),
        ("每天早上都喜欢喝绿茶", "用户每天早上都喜欢喝绿茶和咖啡", True),
        ("Tea", "Tea", False),
    ],
)
def test_a_memory_is_quoted_as_whole_words(memory, prompt, expected):
    assert is_quoted(memory, flat(prompt)) == expected
