"""The manual's Python examples run, and its links resolve."""

import re
from pathlib import Path

import pytest
from mmengine.config import Config

from ctbd_mm.synthesis.scenes import write_scenes

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / 'README.md', *sorted(ROOT.glob('docs/*.md'))]
CODE_BLOCK = re.compile(r'^```(\w*)\n(.*?)^```', re.DOTALL | re.MULTILINE)
# A test downloads no model, and trains for one iteration.
SUBSTITUTIONS = {"rec='CRNN'": 'rec=None', "'DBNet'": "'drformer_mobile.py'", '500': '1'}


def find_examples(page):
    return [code for language, code in CODE_BLOCK.findall(page.read_text()) if language == 'python']


def read_prose(page):
    return CODE_BLOCK.sub('', page.read_text())


def find_anchors(page):
    headings = re.findall(r'^#+ (.*)', read_prose(page), re.MULTILINE)
    return {re.sub(r'[^\w -]', '', heading.lower()).replace(' ', '-') for heading in headings}


@pytest.mark.parametrize('page', list(filter(find_examples, PAGES)), ids=lambda page: page.name)
def test_examples_run_and_print_their_commented_output(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in 'configs', 'demo':
        Path(name).symlink_to(ROOT / name)
    write_scenes(Path('data/generated'), 8, 2)
    for code in find_examples(page):
        if not re.search(r'^(from|import) ', code, re.MULTILINE):
            assert Config.fromstring(code, '.py').keys()
            continue
        if 'print(' in code and ('Inferencer' in code or 'run_training' in code):
            for original, replacement in SUBSTITUTIONS.items():
                code = code.replace(original, replacement)
        exec(code, {})
        output_lines = capsys.readouterr().out.splitlines()
        for expected in re.findall(r'^print\(.*\)  # (.*)', code, re.MULTILINE):
            assert expected in output_lines


@pytest.mark.parametrize('page', [*PAGES, ROOT / 'CHANGELOG.md'], ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for target, anchor in re.findall(r'\]\((?!\w+://)([^)#]*)#?([^)]*)\)', read_prose(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in find_anchors(path), f'{target}#{anchor}'
