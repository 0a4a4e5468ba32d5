# OpenGuides: a city guide on Wiki::Toolkit. Debian has one release.
debian openguides libdbd-pg-perl starman libcgi-emulate-psgi-perl
export PORT=$(free_port) OPENGUIDES_CONFIG_FILE=$PWD/wiki.conf
rm -rf index && mkdir index
cat >wiki.conf <<CONF
dbtype = postgres
dbname = postgres
dbuser = postgres
dbhost = $PGHOST
dbport = $PGPORT
script_name = wiki.cgi
script_url = http://127.0.0.1:$PORT/
template_path = $PWD/root/usr/share/openguides/templates
indexing_directory = $PWD/index
site_name = Guide
admin_pass = recording
enable_page_deletion = 1
send_moderation_notifications = 0
CONF
perl root/usr/bin/openguides-setup-db wiki.conf
# Each request gets a new process, as with CGI, but the modules are compiled once.
cat >guide.psgi <<'PERL'
use CGI::Emulate::PSGI;
use OpenGuides;
use OpenGuides::Search;
use Wiki::Toolkit::Search::Plucene;
CGI::Emulate::PSGI->handler(sub {
    my ($script) = delete($ENV{PATH_INFO}) =~ m{^/(\w+\.cgi)$};
    CGI::initialize_globals();
    package main;
    do "./root/usr/lib/cgi-bin/openguides/$script";
    die $@ if $@;
});
PERL
serve perl root/usr/bin/starman --listen "127.0.0.1:$PORT" --preload-app --workers 2 --max-requests 1 guide.psgi
drive openguides
