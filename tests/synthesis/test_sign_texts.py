import pytest

from ctbd_mm.synthesis.sign_texts import SignLine, load_signs, parse_sign


def test_parse_sign_returns_blocks_lines_and_hard_links():
    assert parse_sign('3^MARLOW CREEK ~ 3_BREWING / 1:in / out | 4:MC') == (
        (
            SignLine(('MARLOW', 'CREEK'), 3, 'upper_arc', hard=True),
            SignLine(('BREWING',), 3, 'lower_arc', hard=False),
            SignLine(('in', '/', 'out'), 1, 'straight', hard=False),
        ),
        (SignLine(('MC',), 4, 'straight', hard=False),),
    )


@pytest.mark.parametrize('text', ['', 'OPEN', '5:OPEN', '1:OPEN | 2:'])
def test_parse_sign_with_malformed_line_raises(text):
    with pytest.raises(ValueError, match='sign line must match'):
        parse_sign(text)


def test_load_signs_parses_the_whole_corpus():
    signs = load_signs()
    assert len(signs) == 13_400
    assert not any(block[-1].hard for sign in signs for block in sign)
