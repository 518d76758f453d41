import numpy as np
import pytest
from rendered_images import DEJAVU

from ctbd_mm.ocr import script_classifier
from ctbd_mm.ocr.scripts import BUILT_IN, CLASSES, SPACE


def build_logits(*runs):
    """Logits of frames that each favor one class by `margin`, from (class, count, margin)."""
    rows = [np.eye(len(CLASSES))[[CLASSES.index(name)] * count] * m for name, count, m in runs]
    return np.concatenate(rows)


def test_segment_frames_switches_in_spaces_and_ignores_outlier_frame():
    logits = build_logits(
        (BUILT_IN, 8, 9), ('Greek', 1, 6), (BUILT_IN, 8, 9), (SPACE, 1, 9), ('Hebrew', 20, 9)
    )
    spans = script_classifier.segment_frames(logits)
    assert [span[:3] for span in spans] == [(BUILT_IN, 0, 17), ('Hebrew', 17, 38)]


def test_segment_frames_gives_similar_scripts_one_label():
    logits = build_logits(('Thai', 17, 12), ('Lao', 18, 12))
    assert [span[:3] for span in script_classifier.segment_frames(logits)] == [('Thai', 0, 35)]
    assert [span.label for span in script_classifier.segment_frames(logits, ['Lao'])] == ['Lao']


def test_train_classifier_learns_rendered_scripts(tmp_path, monkeypatch):
    pytest.importorskip('rapidocr')
    from ctbd_mm.synthesis.script_lines import ScriptLineGenerator
    from tools import train_script_classifier as tool

    generator = ScriptLineGenerator([DEJAVU], tmp_path)
    monkeypatch.setattr(
        'ctbd_mm.synthesis.script_lines.LOCALES', {'Latin': ['en'], 'Hebrew': ['he']}
    )
    generator.phrases = {'en': [['open', 'every', 'day']], 'he': [['פתוח', 'בכל', 'יום']]}
    monkeypatch.setattr(tool, 'SUBJECT_WEIGHTS', {'Latin': 1, 'Hebrew': 1})
    samples = list(tool.generate_rendered_samples(generator, 60))
    weights = tool.train_classifier(samples[:48], epochs=20)
    monkeypatch.setattr(script_classifier, '_load_weights', lambda: weights)
    predictions, labels = (
        np.concatenate(arrays)
        for arrays in zip(
            *(
                (script_classifier.classify_frames(np.float32(x)).argmax(1), y)
                for x, y in samples[48:]
            ),
            strict=True,
        )
    )
    for name in BUILT_IN, 'Hebrew':
        assert (predictions == labels)[labels == CLASSES.index(name)].mean() > 0.8
