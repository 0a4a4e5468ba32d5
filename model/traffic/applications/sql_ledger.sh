# SQL-Ledger: a firm's books are set up, kept and reported on. Debian has one release.
debian sql-ledger libdbd-pg-perl lighttpd
export PORT=$(free_port)
site=$PWD/root/usr/share/sql-ledger
relocate '/(usr/share|var/lib)/sql-ledger' "$site" root/etc/sql-ledger
sed -i 's#^$sendmail = .*#$sendmail = "| cat >/dev/null";#; s/^\($latex\|$dvipdf\|$pdftk\) = 1/\1 = 0/' root/etc/sql-ledger/sql-ledger.conf
# New users get ISO dates.
sed -i "s/mm-dd-yy/yy-mm-dd/; s/'POSTGRES, US'/'ISO'/" "$site/bin/mozilla/admin.pl"
mkdir -p root/var/lib/sql-ledger/templates
rm -f root/var/lib/sql-ledger/users/{*.conf,*.LCK}
printf '[root login]\n\n' >root/var/lib/sql-ledger/users/members
serve_lighttpd "$site" 'cgi.assign = (".pl" => "/usr/bin/perl")'
drive sql_ledger
