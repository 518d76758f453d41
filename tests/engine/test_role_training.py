"""Fine-tuning the role network, from label files to weights that `analyze_pages` loads."""

import json
from dataclasses import replace

import numpy as np
import pytest

from ctbd_mm import extract_document
from ctbd_mm.datasets.roles import DropLayoutEvidence, PdfRoleDataset
from ctbd_mm.engine.jobs import run_training
from ctbd_mm.engine.overrides import load_config
from ctbd_mm.errors import InputError
from ctbd_mm.evaluation.role_metric import RoleMetric
from ctbd_mm.io.annotations import write_annotations
from ctbd_mm.layout import analyze_pages
from ctbd_mm.layout.text_features import TAG_SLOT
from ctbd_mm.structures.blocks import ROLES
from ctbd_mm.synthesis.documents import generate_documents

SHORT_RUN = {
    'train_cfg.max_iters': 30,
    'train_cfg.val_interval': 30,
    'train_dataloader.batch_size': 4,
    'optim_wrapper.optimizer.lr': 4e-3,
    'param_scheduler.0.end': 5,
    'log_level': 'WARNING',
}


@pytest.fixture(scope='module')
def pdf_dir(tmp_path_factory):
    """Documents whose headings are labelled as formulas, which the bundled weights never do."""
    directory = tmp_path_factory.mktemp('pdfs')
    generate_documents(directory, range(3))
    for path in directory.glob('*.json'):
        path.write_text(path.read_text().replace('"heading"', '"formula"'))
    return directory


def count_headings(pages):
    return sum(block.role == 'heading' for page in pages for block in page.blocks)


def test_fine_tuning_on_pdfs_learns_their_labels(pdf_dir, tmp_path):
    options = {f'{split}_dataloader.dataset.pdf_dir': str(pdf_dir) for split in ('train', 'val')}
    run_training(
        load_config('roles_finetune_pdf.py', work_dir=tmp_path, cfg_options=SHORT_RUN | options)
    )
    before, after = (
        sum(
            count_headings(extract_document(path, role_checkpoint=checkpoint).pages)
            for path in pdf_dir.glob('*.pdf')
        )
        for checkpoint in (None, tmp_path / 'roles.safetensors')
    )
    assert after < before / 4


def test_fine_tuning_on_annotations_learns_their_roles(pdf_dir, tmp_path):
    pages = [
        replace(page, image_path=f'{path.stem}_{page.number}.png', styles=None, tables=())
        for path in pdf_dir.glob('*.pdf')
        for page in extract_document(path).pages
    ]
    labelled = [
        replace(
            page,
            blocks=(),
            roles=[block.role.replace('heading', 'formula') for block in page.blocks],
        )
        for page in pages
    ]
    for name in 'train.json', 'val.json':
        write_annotations(tmp_path / name, labelled)
    work_dir = tmp_path / 'work'
    run_training(
        load_config(
            'roles_finetune.py', data_root=tmp_path, work_dir=work_dir, cfg_options=SHORT_RUN
        )
    )
    after = count_headings(analyze_pages(pages, work_dir / 'roles.safetensors'))
    assert after < count_headings(analyze_pages(pages)) / 4


def test_pdf_dataset_caches_its_samples_until_a_label_changes(tmp_path):
    generate_documents(tmp_path, [0])
    settings = dict(pdf_dir=str(tmp_path), variants=('pdf', 'degraded', 'ocr_words'))
    expected = PdfRoleDataset(**settings)
    cached = PdfRoleDataset(**settings, cache_dir=str(tmp_path / 'cache'))
    np.testing.assert_equal(
        *([dataset[index] for index in range(len(dataset))] for dataset in (cached, expected))
    )
    labels = tmp_path / '00000.json'
    labels.write_text(labels.read_text().replace('"text"', '"figure"'))
    changed = PdfRoleDataset(**settings, cache_dir=str(tmp_path / 'cache'))
    assert expected[0]['word_counts'][:, ROLES.index('text')].any()
    assert not changed[0]['word_counts'][:, ROLES.index('text')].any()


@pytest.mark.parametrize(
    ('region', 'message'),
    [
        ({'box': [0, 0, 9, 9], 'role': 'title'}, "role 'title' is not one of"),
        ({'role': 'text'}, 'box'),
    ],
)
def test_pdf_dataset_with_invalid_region_names_the_file(tmp_path, region, message):
    (tmp_path / 'a.pdf').touch()
    (tmp_path / 'a.json').write_text(json.dumps({'pages': [{'number': 1, 'regions': [region]}]}))
    with pytest.raises(InputError, match=rf'a\.json: .*{message}'):
        PdfRoleDataset(str(tmp_path))


def test_drop_layout_evidence_removes_tags_from_a_copy(pdf_dir):
    sample = PdfRoleDataset(str(pdf_dir))[0]
    assert not DropLayoutEvidence(tag_rate=1)(sample)['tokens'][:, TAG_SLOT].any()
    assert sample['tokens'][:, TAG_SLOT].any()


def test_role_metric_weights_segments_by_their_words():
    word_counts = np.zeros((3, len(ROLES)))
    word_counts[[0, 1, 2], [0, 0, 1]] = 3, 2, 10
    metric = RoleMetric()
    metric.process(None, [{'roles': np.array([0, 1, 1]), 'word_counts': word_counts}])
    expected = {'heading': 6 / 8, 'text': 20 / 22, 'macro_F1': (6 / 8 + 20 / 22) / 2}
    assert metric.compute_metrics(metric.results) == pytest.approx(expected)
