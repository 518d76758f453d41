"""Uses an installed ctbd_mm-lite, from an empty directory. `.ci/check_lite` runs it."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import ctbd_mm


def run(*command: str, code: int = 0) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == code, done
    return done.stdout + done.stderr


package = Path(ctbd_mm.__file__).parent
assert package.is_relative_to(sys.prefix)
assert not any(map(find_spec, ['torch', 'mmengine', 'mmocr', 'cv2']))

boxes, texts = [[110, 10, 250, 50], [40, 10, 100, 50]], ['PARKING', 'NO']
assert [block.text for block in ctbd_mm.BlockLinker()(boxes, texts)] == ['NO PARKING']
grid = [[x, y, x + 40, y + 10] for x in range(0, 2500, 50) for y in range(0, 900, 15)]
assert sum(len(block.indices) for block in ctbd_mm.BlockLinker()(grid)) == len(grid)

Path('in').mkdir()
for name in 'ab':
    Path(f'in/{name}.json').write_text(json.dumps({'rec_boxes': boxes, 'rec_texts': texts}))
weights = next(package.rglob('linker.safetensors'))
assert run('ctbd', 'in/a.json', '--checkpoint', str(weights)) == 'NO PARKING\n'
run('ctbd', 'in', '--jobs', '2', '--format', 'page', '--out', 'out', '--overlay', 'out')
image_path = 'out/b.json.blocks.png'
run('ctbd', 'in/b.json', '--image', image_path, '--format', 'labelme', '--out', 'labels')
run('ctbd-data', 'convert', 'labelme', 'labels', '--out', 'set', '--split', 'train')
run('ctbd-data', 'check', 'set', '--draw', 'seen')
assert run('ctbd', 'out/a.json.blocks.xml') == 'NO PARKING\n'

Path('sign.pdf').write_bytes(
    b'%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n'
    b'2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n'
    b'3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 50]/Contents 4 0 R/Resources'
    b'<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj\n'
    b'4 0 obj<</Length 39>>stream\nBT /F 20 Tf 10 20 Td (NO PARKING) Tj ET\nendstream endobj\n'
    b'trailer<</Root 1 0 R>>\n'
)
assert run('ctbd', 'sign.pdf') == 'NO PARKING\n'

Path('run.pth').write_bytes(b'PK')
for message, hint in [
    (run('ctbd-data', 'generate', 'scenes', code=2), 'the full'),
    (run('ctbd', 'in/a.json', '--checkpoint', 'run.pth', code=2), 'the full'),
    (run('ctbd', image_path, code=1), 'ocr'),
]:
    assert hint in message and message.count('\n') == 1, message
