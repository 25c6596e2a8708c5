"""The test module's config centre, which is a folder."""
from harness import TEST_MODULES

SHELF = f'LoadModule shelf "{TEST_MODULES}/mod_shelf.so"\n'


class Shelf:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder = folder

    def line(self, *options, name="shelf", key="pools"):
        return f"ConfigCentre {name} {self.folder} {key} {' '.join(options)}\n"

    def put(self, value, key="pools"):
        """Returns the version."""
        scratch = self.folder / "new"
        size = scratch.write_bytes(value if isinstance(value, bytes) else value.encode())
        scratch.replace(self.folder / key)
        return str(size)

    def delete(self):
        (self.folder / "pools").unlink()

    def behave(self, mode=""):
        """From now on: fail, hang, crash, doze (hang after one more report), or work."""
        self.put(mode, "mode")
