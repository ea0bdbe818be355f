"""Prepares images in two worker processes, started as Windows and macOS start them."""

import multiprocessing

from transforms import get_transform

IMAGES = [[0, 40, 80, 120, 160, 200], [255, 128], [10, 20, 30]]


def main():
    transform = get_transform(size=3)
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        images = pool.map(transform, IMAGES)
    # This lambda never leaves the process, so spawnfix leaves it alone.
    print(sorted(images, key=lambda image: image[0]))


if __name__ == "__main__":
    main()
