#!/bin/sh
# Made the dictionaries beside it, with the `circlegame` on the PATH. They never change.
set -eu
cat > list <<END
*.zone.example
http://url.example/folder/
http://url.example/page
http://192.0.2.200/get?id=4
http://intranet/page
192.0.2.0/25
2001:db8::/32
198.51.100.7
pat@mail.example
+44 20 7946 0123
END
printf '%s\n' ok.zone.example 192.0.2.64/26 http://url.example/folder/ok/ > exclusions
for bits in 10 30; do
  circlegame build list --exclude exclusions --fpr-bits $bits --output $bits.cgd \
    --key ../v1/provider.key --dictionary-version 7 --expires 9000-01-01
done
rm list exclusions
