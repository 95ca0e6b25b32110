"""Code that a node imports from a zip is compiled once."""

import json
import subprocess
import sys

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._actions import archive

SCRIPT = """
import json, sys
sys.path.append(sys.argv[1])
from gpufleet._core import zip_import
if sys.argv[2] == "once":
    zip_import.compile_once()
compiled = []
sys.addaudithook(lambda event, details: compiled.append(details[1]) if event == "compile" else None)
import gpufleet._health.examination
files = {name: module.__file__ for name, module in sys.modules.items() if name.startswith("gpufleet")}
print(json.dumps([files, compiled]))
"""


def test_each_file_is_compiled_once_and_has_the_name_that_python_would_give_it(tmp_path):
    (path := tmp_path / "archive.pyz").write_bytes(archive.build())
    (files, compiled), (usual_files, _compiled) = (
        json.loads(subprocess.check_output([sys.executable, "-ISc", SCRIPT, path, how])) for how in ("once", "usual")
    )
    assert files == usual_files
    ours = [name for name in compiled if name in files.values() and not name.endswith("__init__.py")]
    assert len(ours) == len(set(ours)) > 50
