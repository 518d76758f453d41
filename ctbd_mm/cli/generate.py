"""`ctbd-data generate`: a data set that needs no download."""

from argparse import Namespace

from ctbd_mm.synthesis.scenes import write_scenes


def run(args: Namespace) -> int:
    """Draw the scenes into a directory that holds no data set yet."""
    characters = args.units == 'characters'
    write_scenes(args.out, args.train, args.val, args.size, args.seed, characters)
    print(f'{args.out}: {args.train} training and {args.val} validation images')
    return 0
