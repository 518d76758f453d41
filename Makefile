BIN := .venv/bin

.PHONY: install demo test lint wheel-check lite-check

# No file rule: a .venv of another Python version can have an up-to-date stamp.
install:
	@.ci/make_venv
	@cat pyproject.toml setup.py | cmp -s - .venv/.installed || { \
	    $(BIN)/python -m pip install --editable '.[ocr,dev]' && \
	    cat pyproject.toml setup.py > .venv/.installed; }

demo: install
	$(BIN)/python demo/run_demo.py

test: lint wheel-check lite-check
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: install
	.ci/check_wheel $(BIN)/python

lite-check: install
	.ci/check_lite $(BIN)/python
