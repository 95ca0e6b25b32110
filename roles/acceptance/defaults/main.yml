---
# Made by `make docs` from meta/argument_specs.yml. Set these in your inventory.
# They are commented out, since the collection must be able to tell a default from a value that you have set.

# How long the test takes. `quick` is about two minutes, `standard` half an hour and `long` four hours.
# acceptance_level: "quick"

# Seconds of load, in place of the level's. Only results of the same duration are compared.
# acceptance_duration:

# The folder with `libcublasLt.so.N`, for nodes without a CUDA toolkit, such as that of a Python environment.
# acceptance_library_folder:

# Whether to end the test that an earlier run has left unfinished, and return its nodes to service. No test is run. A
# node with a failure that is not waived stays out.
# acceptance_release: false

# Whether `resume.yml` loads a node at the level `quick` before it returns the node.
# acceptance_before_resume: false

# Whether the health gate of an upgrade or of maintenance loads each node at the level `quick`.
# acceptance_in_gate: false
