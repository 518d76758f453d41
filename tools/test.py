"""The script behind ``mim test ctbd_mm``."""

from ctbd_mm.cli.mim import evaluate_main

if __name__ == '__main__':
    evaluate_main()
