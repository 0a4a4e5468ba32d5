# Request Tracker 4.4 through its web pages, then its upgrade to 5.0 and the same again.
debian request-tracker4 rt4-db-postgresql rt4-standalone request-tracker5 rt5-db-postgresql rt5-standalone
export PORT=$(free_port) RT_SITE_CONFIG=$PWD/site.pm
# Debian's scripts name RT's folders by absolute path.
grep -rlZE "[ '\"(]/(usr/share|etc|var/(lib|cache))/request-tracker" root/usr/{sbin,share/request-tracker?/{lib,libexec,etc}} |
    xargs -0r sed -i -E "s#([ '\"(])(/(usr/share|etc|var/(lib|cache))/request-tracker)#\1$PWD/root\2#g"
cat >site.pm <<PERL
Set(\$rtname, 'desk'); Set(\$Organization, 'desk.invalid');
Set(\$WebDomain, '127.0.0.1'); Set(\$WebPort, $PORT); Set(\$WebPath, '');
Set(\$DatabaseType, 'Pg'); Set(\$DatabaseHost, '$PGHOST'); Set(\$DatabasePort, $PGPORT);
Set(\$DatabaseName, 'rt'); Set(\$DatabaseUser, 'postgres'); Set(\$DatabasePassword, 'unused');
Set(\$MailCommand, 'testfile'); Set(\$LogToSyslog, undef); Set(\$LogToSTDERR, 'error');
Set(\$RestrictReferrer, 0); Set(\$WebSecureCookies, 0); Set(\$BcryptCost, 4);
Set(%GnuPG, Enable => 0); Set(%FullTextSearch, Enable => 1, Indexed => 0);
1;
PERL
for version in 4 5; do
    database=(perl root/usr/sbin/rt-setup-database-$version --dba postgres --dba-password unused)
    if [ $version = 4 ]; then
        "${database[@]}" --action init
    else
        echo y | "${database[@]}" --action upgrade --upgrade-from 4.4.6 --upgrade-to 5.0.3
    fi >setup.log
    serve perl root/usr/share/request-tracker$version/libexec/rt-server --port "$PORT" \
        --host 127.0.0.1 --server Standalone
    SEED=$version drive request_tracker
    stop_serving
done
