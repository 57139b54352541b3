#!/usr/bin/env bash
# Installs the package as users do, and runs it from outside the checkout. The git install takes HEAD.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
"${PYTHON:-python3}" -m venv env
export PATH="$scratch/env/bin:$PATH"

echo "The core install plans, and names the extra that it lacks"
pip wheel --quiet --no-deps --wheel-dir wheels "$checkout"
wheel=$(echo wheels/*.whl)
pip install --quiet --no-compile "$wheel"
sed -n '/^```python$/,/^```$/{/^```/!p}' "$checkout/README.md" | python - | grep driving
status=0
beliefdrive simulate gaps --model rzr 2> error.txt || status=$?
test "$status" = 2
grep "\[sim\]" error.txt

echo "The wheel runs the demo"
pip install --quiet --no-compile "$wheel[sim]"
beliefdrive demo --out from_wheel --json 2> /dev/null | grep -o '"outcome": "goal"'
test -s from_wheel/report.html

echo "So does an install from git"
cp -r env/lib/*/site-packages/beliefdrive installed
pip uninstall --quiet --yes beliefdrive
pip install --quiet --no-compile "git+file://$checkout"
beliefdrive --version
# The same files would run the same demo. They differ where HEAD lacks a file or a change.
if ! diff -rq --exclude __pycache__ installed env/lib/*/site-packages/beliefdrive; then
  beliefdrive demo --out from_git --json 2> /dev/null | grep -o '"outcome": "goal"'
  test -s from_git/report.html
fi
