import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from changegate.commerce.claims import Splice
from changegate.commerce.syntax.source import Source
from changegate.review.encoding import encoding_of, text_of

WORDS = ["é", "Größe", "€5", "£", "“x”", "™", "ÄÖÜ", "½ ° ×", "日本語", "Кружка", "😀", "--*/;(", "a", " "]
FILES = ["id,price\n{},5\n", "-- {}\ndrop table a;", "a: {}", "<a>{}</a>", '["{}"]', "x,y\n" * 3000 + "{}"]
WIDE = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
SAVED = [("", "cp1252"), *((mark, encoding) for mark in ("", "\ufeff") for encoding in WIDE)]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(WORDS), max_size=3), st.sampled_from(FILES), st.sampled_from(SAVED))
def test_a_file_reads_as_it_was_saved_and_gives_its_bytes_back(words, file, saved):
    text, (mark, encoding) = file.format(" ".join(words)), saved
    content = (mark + text).encode(encoding, errors="ignore")
    assume(content.decode(encoding) == mark + text)
    assert text_of(content) == text
    assert (mark + text).encode(encoding_of(content)) == content


@pytest.mark.parametrize(
    ("declared", "saved", "word"),
    [
        ("windows-1251", "cp1251", "Кружка"),
        ("ISO-8859-2", "iso8859_2", "Łódź"),
        ("Shift_JIS", "shift_jis", "日本語"),
        ("ISO-8859-1", "utf-8", "5 €"),
        ("UTF-8", "cp1252", "5 €"),
    ],
)
def test_a_declared_encoding_counts_unless_the_bytes_say_otherwise(declared, saved, word):
    text = f'<?xml version="1.0" encoding="{declared}"?><a>{word}</a>'
    assert text_of(text.encode(saved)) == text


def test_an_edit_keeps_a_character_that_its_encoding_spells_in_two_ways():
    content = b'<?xml version="1.0" encoding="cp932"?><a>\x87\x90 5</a>'
    source = Source("feed.xml", content)
    start = source.text.index("5")
    assert source.spliced([Splice(start, start + 1, "6")]) == content.replace(b"5", b"6")
