"""Image transforms. An image here is one row of pixels."""


class Compose:
    def __init__(self, steps):
        self.steps = steps

    def __call__(self, image):
        for step in self.steps:
            image = step(image)
        return image


def invert(image):
    return [255 - pixel for pixel in image]


def resize(image, size):
    return [image[i * len(image) // size] for i in range(size)]


def get_transform(size):
    return Compose([invert, lambda image: resize(image, size)])
