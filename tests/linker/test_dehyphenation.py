import pytest

from ctbd_mm.linker.text_assembly.dehyphenation import PageVocabulary
from ctbd_mm.linker.text_assembly.word_lists import guess_language


def join_lines(text):
    before, after = text.split('|')
    vocabulary = PageVocabulary(text.replace('|', ' ').split())
    is_unspaced, drops_hyphen = vocabulary.resolve_line_break(before, after)
    return before[: -1 if drops_hyphen else None] + ('' if is_unspaced else ' ') + after


@pytest.mark.parametrize(
    'text',
    [
        'see https://example.org/rec-|ord/1 for it',
        'see (www.exam-|ple.org) for it',
        'write to mary-|jo@example.org today',
        'write to mary@north-|field.example today',
        'doi:10.1000/jour-|nal.12',
        'open the file rec-|ord.pdf.',
        'see example.org/pre-|and-post',
        'Il viendra peut-|être demain',
        'le chat est au-|dessus de la porte',
        'Viens, dit-|il à son frère',
        'Ele comprou um guarda-|chuva para a mãe',
        'Ela disse-|lhe que não',
        'la relación teórico-|práctico de los cursos',
        'die deutsch-|französische Grenze ist offen',
        'de oud-|minister van het land',
        'он пришёл из-|за угла',
        'там был кто-|то ещё',
        'она говорит по-|русски',
    ],
)
def test_resolve_line_break_in_address_or_compound_keeps_hyphen(text):
    assert join_lines(text) == text.replace('|', '')


@pytest.mark.parametrize(
    'text',
    [
        'the in-|put/output of a rec ord',
        'keep a rec-|ord, etc. of them',
        'Il est vrai-|ment beau',
        'il y a beau-|coup de monde',
        'uma fra-|se com um nome',
        'la adminis-|tración de los bienes',
        'die Haus-|tür ist offen',
        'de voor-|deur van het huis',
        'он ушёл, по-|тому что устал',
        'to jest biblio-|teka na rogu',
    ],
)
def test_resolve_line_break_in_ordinary_word_drops_hyphen(text):
    assert join_lines(text) == text.replace('-|', '')


@pytest.mark.parametrize(
    ('text', 'language'),
    [
        ('keep the gate closed', 'en'),
        ('12 34', 'en'),
        ('peut- être', 'fr'),
        ('el perro y los gatos', 'es'),
        ('o cão e os gatos', 'pt'),
        ('він і вона', 'uk'),
    ],
)
def test_guess_language(text, language):
    assert guess_language(text) == language
