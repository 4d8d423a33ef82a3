# Fills in the unknown labels of gather.sh's productions: awk -f label.awk SCORES.csv styles.csv
#
# The scores are from `recognize --csv` on their WAV parts, whose Vorbis copies get the same labels.
# A production keeps its instruments, so the model's slips in one part are outvoted by the others.
BEGIN { FS = OFS = "," }

FNR == 1 { split($0, class); if (FILENAME == ARGV[2]) print; next }

{
  part = $1; sub(/.*\//, "", part); sub(/\.[a-z]+$/, "", part)
  piece = part; sub(/\..*/, "", piece)
}

FILENAME == ARGV[1] {
  parts[piece]++
  for (at = 2; at <= NF; at++) {
    score[part, class[at]] = $at + 0
    sum[piece, class[at]] += $at
    if ($at + 0 > best[piece, class[at]]) best[piece, class[at]] = $at + 0
  }
  next
}

{
  if (!((part, "drums") in score)) {
    print "label.awk: " $1 " has no scores; run recognize on every WAV part" >"/dev/stderr"
    exit 1
  }
  for (at = 2; at < NF; at++) if ($at == "") $at = label(class[at], score[part, class[at]], $NF)
  print
}

function mean(name) { return sum[piece, name] / parts[piece] }

function label(name, value, group) {
  if (name == "synth" && group ~ /^electronic/) return mean(name) >= 0.2 ? 1 : ""
  if (value >= 0.7 && mean(name) >= 0.25) return 1
  # The model misses these inside an orchestra, so a low score there proves nothing.
  if (name ~ /strings|woodwinds|brass/ && mean("strings") + mean("woodwinds") + mean("brass") > 0.6) return ""
  # Games have few singers and organs, and many synths.
  if (name ~ /vocals|organ/) return mean(name) < 0.3 && best[piece, name] < 0.8 ? 0 : ""
  if (name == "synth") return mean(name) < 0.14 ? 0 : ""
  return value < 0.05 || mean(name) < 0.2 && best[piece, name] < 0.6 ? 0 : ""
}
