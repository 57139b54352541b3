import re
import subprocess
import sys
from pathlib import Path

QUADROTOR = Path(__file__).parents[1] / "examples" / "quadrotor.py"


def test_the_quadrotor_is_short_and_uses_public_names_only():
    source = QUADROTOR.read_text()
    assert len(source.splitlines()) < 100
    assert re.findall(r".*beliefdrive.*", source) == ["import beliefdrive as bd"]


def test_the_quadrotor_learns_and_flies_past_the_mast(tmp_path):
    done = subprocess.run([sys.executable, QUADROTOR], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    figures = re.search(
        r"off by (\S+) m.* hold (\d+)%.*engine cpu.* mast by (\S+) m and hovered (\S+) m", done.stdout, re.S
    )
    error, coverage, clearance, miss = map(float, figures.groups())
    # Gusts of about 0.5 m/s² that nobody can foresee move it by some 0.4 m over the horizon.
    assert error < 0.6
    assert 88 <= coverage <= 99
    assert clearance > 0.1
    assert miss < 0.2
