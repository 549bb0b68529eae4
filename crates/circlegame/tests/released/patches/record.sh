#!/bin/sh
# Made the dictionaries and patches beside it, with the `circlegame` on the PATH. They never change.
set -eu
key="--key ../v1/provider.key --expires 9000-01-01"
build="circlegame build $key --dictionary-version 7"
rows() { echo sha256,count,name; for n in "$@"; do printf '%064d,%d,n°%d\n' "$n" $((n * 1000)) "$n"; done; }

# shellcheck disable=SC2046
rows $(seq 60) > list.csv
rows 61 62 > added.csv
rows 1 62 > removed.csv
$build list.csv --value name --value-bytes 7 --fpr-bits 10 --representation cuckoo --output texts.cgd
$build list.csv --value count --output counts.cgd
$build list.csv --value count --shards 2 --secret secret.keys --output secret.cgd
for files in counts.cgd "secret.0-of-2.cgd secret.1-of-2.cgd --secret secret.keys"; do
  # shellcheck disable=SC2086
  circlegame patch $files $key --add added.csv --exclude removed.csv
done

printf '%s\n' '*.zone.example' www.gone.example 192.0.2.0/24 > base
printf '%s\n' '||new.example^' '@@||ok.new.example^' > first
printf '%s\n' '*.gone.example' ok.zone.example > exclusions
printf '%s\n' back.gone.example > second
$build base --value source --output rules.cgd
# shellcheck disable=SC2086
circlegame patch rules.cgd $key --add first --exclude exclusions && circlegame patch rules.cgd $key --add second
rm ./*.csv base first second exclusions
