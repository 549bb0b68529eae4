#!/bin/sh
# Makes a new folder of fixtures with the `circlegame` on the PATH. Old folders never change.
# The keys are public, and protect nothing.
set -eu
mkdir "$1" && cd "$1"
echo 44d88612fea8a8f36de82e1278abb02f > md5.txt
echo 3395856ce81f2b7382dee72602f798b642f14140 > sha1.txt
echo 275a021bbfb6489e54d471899f7db9d1663fc695ec2fe2a2c4538aabf651fd0f > sha256.txt
echo 8846f7eaee8fb117ad06bdd830b7586c > ntlm.txt
echo 'Bücher.Example.' > domain.txt
echo ' correct horse' > text.txt
seq -f %064.0f 60 >> sha256.txt

circlegame keygen provider
build="circlegame build --key provider.key --dictionary-version 7 --expires 9000-01-01"
for kind in md5 sha1 ntlm domain text; do
  $build $kind.txt --kind $kind --fpr-bits 14 --output $kind.cgd
done
for representation in paired cuckoo bloom differences; do
  $build sha256.txt --representation $representation --fpr-bits 10 --output $representation.cgd
done
$build sha256.txt --shards 2 --output shard.cgd
$build sha256.txt --secret secret.keys --output secret.cgd
rm ./*.txt

zeros=$(printf %064d 0)
cat > policy.toml <<END
format = 1

[[sgx]]
mrenclave = "$zeros"

[[sgx]]
mrsigner = "$zeros"
product-id = 1
min-svn = 3
tcb-statuses = ["UpToDate", "SWHardeningNeeded"]
advisories = ["INTEL-SA-00615"]
min-tcb-evaluation = 17

[[trustzone]]
uuid = "908fd841-99f2-4be6-a49d-cbb92acbaad6"
device-key = "$zeros"
board = "real"
END
