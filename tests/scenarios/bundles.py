"""Opens a support bundle without the collection's help."""

import gzip
import json
import tarfile


class Bundle:
    def __init__(self, path):
        self.path = path
        with tarfile.open(path) as archive:
            self.files = {item.name.partition("/")[2]: archive.extractfile(item).read() for item in archive}
        self.document = json.loads(self.files["bundle.json"])
        self.parts = {part["name"]: part for part in self.document["parts"]}

    def text(self, name):
        content = self.files[name]
        return (gzip.decompress(content) if name.endswith(".gz") else content).decode(errors="replace")

    def holding(self, words):
        return [name for name in self.files if words in self.text(name)]

    def checks(self, *statuses):
        return {item["check"] for item in self.document["findings"] if item["status"] in statuses}

    def states(self, prefix):
        return {part["state"] for name, part in self.parts.items() if name.startswith(prefix)}
