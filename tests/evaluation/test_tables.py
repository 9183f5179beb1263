import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluation.tables import latex_text


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("<b>#1 ~$5^", r"\textless{}b\textgreater{}\#1 \textasciitilde{}\$5\textasciicircum{}"),
        ("[a]*", "{[}a{]}{*}"),
        ("a--b\n\nc", "a-{}-b c"),
        ("αω Ω 5 µs é", r"$\alpha$$\omega$ $\Omega$ 5 $\mu$s é"),
    ],
)
def test_latex_spells_what_it_would_otherwise_obey(text, written):
    assert latex_text(text) == written


@given(st.text("\\{}&%$#_^~ab\n "))
def test_no_text_becomes_a_latex_command(text):
    rest = re.sub(r"\\text(backslash|asciitilde|asciicircum)\{\}|\\[&%$#_{}]", "", latex_text(text))

    assert set(rest) <= set("ab ")
