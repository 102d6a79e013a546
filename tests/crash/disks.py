"""Small disks of their own, which can really be filled. Mounting one takes root."""

import subprocess
from contextlib import contextmanager, suppress


class Disk:
    def __init__(self, folder):
        self._filler = folder / "filler"

    def fill(self):
        with suppress(OSError), self._filler.open("ab", buffering=0) as filler:
            while filler.write(bytes(1 << 20)):
                pass

    def free(self):
        self._filler.unlink()


@contextmanager
def mounted(folder, megabytes):
    folder.mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder], check=True)
    try:
        yield Disk(folder)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
