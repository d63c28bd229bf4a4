import json
from types import SimpleNamespace

import numpy as np
import pytest

from bgsc.cli import main


@pytest.fixture
def bgsc(tmp_path, monkeypatch, capsys, small):
    """Run a command line in a folder that holds D.npy and x.npy."""
    monkeypatch.chdir(tmp_path)
    np.save("D.npy", small.D)
    np.save("x.npy", small.X)

    def run(line, *more):
        status = main([*line.split(), *more])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err, json=json.loads(out) if "--json" in line else None)

    return run
