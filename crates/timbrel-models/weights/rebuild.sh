#!/bin/bash
# Trains the pretrained tagger from nothing: rebuild.sh DATA FOLDER [PERCENT]
# DATA holds `train` and `midi`, PERCENT of the steps are taken, and FOLDER gets tagger-PERCENT.safetensors.
# Run it from the top of a clone. After a kill, the same command goes on where it stopped.
set -euo pipefail
usage="usage: rebuild.sh DATA FOLDER [PERCENT]"
data=${1:?$usage} folder=${2:?$usage} percent=${3:-100}
weights=$(dirname "$0") sounds=$folder/sounds
[[ $percent =~ ^[1-9][0-9]*$ ]] || { echo "PERCENT is $percent: give a whole number from 1" >&2; exit 1; }
for needed in "$data"/{train,midi}; do
  [ -d "$needed" ] || { echo "$needed is missing: collect it from CREDITS.md" >&2; exit 1; }
done
# Named after their length, so that a rehearsal and a full run never meet.
first=$folder/first-$percent.safetensors tagger=$folder/tagger-$percent.safetensors
[ ! -e "$tagger" ] || { echo "$tagger is there already" >&2; exit 0; }

example() { cargo run --quiet --release --example "$1" -- "${@:2}"; }
train() {
  example train "$data/train" --midi "$data/midi" --more "$sounds/recordings" \
    --soundfont "$sounds"/soundfonts/{FluidR3_GM,MuseScore_General_Full,TimGM6mb,GeneralUser-v1.47}.sf2 \
    --validation-soundfont "$sounds/soundfonts/sf_GMbank.sf2" "$@"
}

if [ ! -e "$sounds/gathered" ]; then
  "$weights/gather.sh" "$sounds"
  touch "$sounds/gathered"
fi
if [ ! -e "$first" ]; then
  train --ensembles "$sounds/ensembles/styles.csv" --steps $((670 * percent)) --out "$first"
fi

# The first tagger labels what the productions' styles leave unknown.
example recognize "$sounds"/ensembles/parts/*.wav --csv --model "$first" >"$folder/scores.csv"
awk -f "$weights/label.awk" "$folder/scores.csv" "$sounds/ensembles/styles.csv" >"$sounds/ensembles/labels.csv"

train --ensembles "$sounds/ensembles/labels.csv" --from "$first" --frozen 0 --optimizer muon --batch 64 \
  --steps $((240 * percent)) --learning-rate 0.002 --strict organ,synth --out "$tagger"
