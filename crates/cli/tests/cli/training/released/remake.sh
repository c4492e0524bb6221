#!/bin/sh
# Remakes the files beside this script with the program of commit 351b37b, whose path is $1.
# They show that what it wrote still opens, so never remake them with a later program.
set -eu
gridsight=$1
here=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d)"
export OMP_NUM_THREADS=1
cp "$here/tiny.toml" .
"$gridsight" generate data --train 64 --val 16 --test 0 --size 48 --classes 2 --objects 1 1 --object-size 16 30
train="train data --model tiny.toml --device cpu --precision f32 --epochs 100"

"$gridsight" $train --out whole
"$gridsight" eval whole/best.safetensors data --precision f32 --json >"$here/scores.json"
cp whole/best.safetensors "$here/model.safetensors"

"$gridsight" $train --out stopped 2>log &
until grep -q '^epoch *[5-9][0-9]' log; do sleep 0.001; done
kill -TERM $!
wait $! || true
mkdir -p "$here/stopped"
cp stopped/best.safetensors stopped/checkpoint.safetensors stopped/recipe.toml "$here/stopped"
