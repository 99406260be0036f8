#!/usr/bin/env bash
# Install the wheel, the sdist or the last commit into a new environment outside the checkout. Then run FGN's demo,
# which needs the packaged corpus and font, with no network and on a tiny encoder. `make test-install` calls this.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$1 torch=$2 source=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$python" -m venv "$scratch/venv"
python=$scratch/venv/bin/python
# What the build and the tiny encoder need stays outside the environment, where it cannot hide a missing dependency.
"$python" -m pip install --quiet --no-compile --target "$scratch/tools" build pytest
# A build writes into its source tree, so it gets a copy.
mkdir "$scratch/source"
git ls-files -z | tar --null --files-from - --create | tar --extract --directory "$scratch/source"
PYTHONPATH=$scratch/tools "$python" -m build --outdir "$scratch" "$scratch/source" >"$scratch/build.log" 2>&1 ||
  { cat "$scratch/build.log"; exit 1; }
case $source in
  wheel) package=$(echo "$scratch"/*.whl) ;;
  sdist) package=$(echo "$scratch"/*.tar.gz) ;;
  git) package=git+file://$PWD ;;
  *) echo "The source must be wheel, sdist or git." >&2; exit 2 ;;
esac

cd "$scratch"
venv/bin/pip install --quiet --no-compile "$torch" "$package"
PYTHONPATH=source/tests:tools "$python" -c 'import helpers; helpers.save_encoder("encoder")'
export HF_HUB_OFFLINE=1
venv/bin/w2fgn demo --architecture fgn --model_name_or_path encoder --output_dir model
echo "She has a fever." | venv/bin/w2fgn predict model --to html --output page.html
