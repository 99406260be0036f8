#!/usr/bin/env bash
# Install the wheel, the sdist or the last commit into a new environment outside the checkout. Then run FGN's demo,
# which needs the packaged corpus and font, with no network and on a tiny encoder. `make test-install` calls this.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$1 torch=$2 source=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$python" -m build --outdir "$scratch" . >"$scratch/build.log" 2>&1 || { cat "$scratch/build.log"; exit 1; }
case $source in
  wheel) package=$(echo "$scratch"/*.whl) ;;
  sdist) package=$(echo "$scratch"/*.tar.gz) ;;
  git) package=git+file://$PWD ;;
  *) echo "The source must be wheel, sdist or git." >&2; exit 2 ;;
esac
PYTHONPATH=tests "$python" -c 'import sys, helpers; helpers.save_encoder(sys.argv[1])' "$scratch/encoder"
"$python" -m venv "$scratch/venv"

cd "$scratch"
venv/bin/pip install --quiet --no-compile "$torch" "$package"
export HF_HUB_OFFLINE=1
venv/bin/w2fgn demo --architecture fgn --model_name_or_path encoder --output_dir model
echo "She has a fever." | venv/bin/w2fgn predict model --to html --output page.html
