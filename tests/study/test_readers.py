from lobula.annotations.readings import Reader
from lobula.study.readers import (
    current_reader,
    get_unique_names,
    list_local_readers,
    set_current_reader,
)


def test_renamed_reader_keeps_identity():
    first = current_reader()
    set_current_reader(Reader(first.id, "AB"))
    assert current_reader() == first
    assert [reader.name for reader in list_local_readers()] == ["AB"]


def test_duplicate_initials_get_unique_names():
    names = get_unique_names(
        [Reader("a" * 16, "AB"), Reader("b" * 16, "ab"), Reader("c" * 16, "C")]
    )
    assert list(names.values()) == ["AB (aaaa)", "ab (bbbb)", "C"]
