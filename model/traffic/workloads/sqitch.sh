# Sqitch's registry, through a deploy, verify and revert cycle.
debian sqitch libdbd-pg-perl
export SQITCH_FULLNAME=Deployer SQITCH_EMAIL=deployer HOME=$PWD
rm -rf project && mkdir project && cd project
sqitch init shop --engine pg --target "db:pg://postgres@$PGHOST:$PGPORT/postgres"
sqitch config add.template_directory "$HOME/root/etc/sqitch/templates"
sqitch add users -n "Add the users' table"
sqitch add orders --requires users -n 'Add orders'
sqitch tag v1 -n 'First release'
sqitch rework users -n 'Rework users'
echo 'CREATE TABLE users (id int);' >deploy/users.sql
for command in deploy verify status 'status --show-tags --show-changes' log check upgrade \
    'log --event deploy -n 2 --skip 1 --reverse' 'rebase -y' \
    'revert -y --to @v1' 'deploy --log-only' 'revert -y'; do
    sqitch $command >/dev/null || true
done
