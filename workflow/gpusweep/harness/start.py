"""Load the harness under a name of its own, and run it.

`python start.py SPEC.json` runs a spec. `python start.py WORKLOAD IMPORTS` waits for one.
"""

import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    # Left on the path, the harness's modules would hide the user's of the same name.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    spec = importlib.util.spec_from_file_location("gpusweep_harness", here / "__init__.py")
    assert spec is not None and spec.loader is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    path, *imports = sys.argv[1:]
    module = importlib.import_module(f"{spec.name}.{'standby' if imports else 'worker'}")
    module.main(Path(path), *imports)
