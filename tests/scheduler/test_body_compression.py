"""Compressing and uncompressing stored bodies."""

import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler.results.body_compression import pack, unpack


@given(st.binary(max_size=300), st.sampled_from([1, 7, 500]))
def test_a_body_comes_back_whole_with_or_without_the_dictionary(piece, repeats):
    body = piece * repeats

    assert unpack(pack(body)) == unpack(zlib.compress(body)) == body


def test_stored_bodies_still_open():
    assert unpack(bytes.fromhex("48a81ae65beac370afa1526d2c005457072f")) == b'[{"document_id":"1"}]'


def test_a_damaged_body_is_not_read_as_a_shorter_one():
    with pytest.raises(zlib.error):
        unpack(pack(b"[]" * 99)[:-5])
