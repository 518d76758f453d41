"""The script behind ``mim train ctbd_mm``."""

from ctbd_mm.cli.mim import train_main

if __name__ == '__main__':
    train_main()
