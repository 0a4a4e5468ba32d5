# PostgreSQL's own programs, whose queries depend on their version and on the server's.
# Servers: 14 15 17 18
server=$(unlogged_psql -Atc "SELECT current_setting('server_version_num')::int / 10000")
[ "$server" = 15 ] && clients='17 18' || clients=$server
shop_schema
# The programs ask about a kind of object only if there is one.
unlogged_psql -o /dev/null -v url="$URL" <<'SQL'
CREATE EXTENSION amcheck;
CREATE EXTENSION citext;
CREATE EXTENSION postgres_fdw;
CREATE ROLE clerk;
CREATE ROLE ann LOGIN IN ROLE clerk;
ALTER ROLE ann SET work_mem = '8MB';
ALTER ROLE ann IN DATABASE postgres SET work_mem = '16MB';
GRANT SELECT, UPDATE (note) ON orders TO clerk;
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO clerk;
CREATE POLICY own ON orders TO clerk USING (customer_id = 1);
ALTER TABLE orders ENABLE ROW LEVEL SECURITY, ADD CHECK (total < 1000000);
CREATE STATISTICS spending ON customer_id, total FROM orders;
CREATE SCHEMA archive;
CREATE TABLE archive.old_orders () INHERITS (orders);
CREATE RULE kept AS ON DELETE TO archive.old_orders DO INSTEAD NOTHING;
CREATE TABLE events (
    id int GENERATED ALWAYS AS IDENTITY, day date, customer int REFERENCES customers,
    twice int GENERATED ALWAYS AS (id * 2) STORED, PRIMARY KEY (id, day)
) PARTITION BY RANGE (day);
CREATE TABLE events_2024 PARTITION OF events FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
CREATE TYPE address AS (street text, city text);
CREATE TYPE weights AS RANGE (subtype = float8);
CREATE AGGREGATE total (int) (sfunc = int4pl, stype = int);
CREATE PROCEDURE tidy() LANGUAGE sql AS 'SELECT 1';
CREATE OPERATOR === (function = int4eq, leftarg = int, rightarg = int);
CREATE OPERATOR CLASS same FOR TYPE int USING hash AS OPERATOR 1 ===, FUNCTION 1 hashint4(int);
CREATE CAST (address AS text) WITH INOUT;
CREATE COLLATION bytewise (locale = 'C');
CREATE CONVERSION latin FOR 'LATIN1' TO 'UTF8' FROM iso8859_1_to_utf8;
CREATE TEXT SEARCH DICTIONARY plain (template = simple);
CREATE TEXT SEARCH CONFIGURATION notes (copy = english);
CREATE SERVER warehouse FOREIGN DATA WRAPPER postgres_fdw;
CREATE USER MAPPING FOR ann SERVER warehouse OPTIONS (user 'ann');
CREATE FOREIGN TABLE stock (item text OPTIONS (column_name 'name')) SERVER warehouse;
CREATE FUNCTION noted() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE EVENT TRIGGER noted ON sql_drop EXECUTE FUNCTION noted();
CREATE PUBLICATION shop FOR TABLE customers;
SET client_min_messages = error;
CREATE SUBSCRIPTION shop CONNECTION :'url' PUBLICATION shop WITH (connect = false);
SELECT lo_from_bytea(0, 'scan');
SQL

describe_everything() {
    printf '%s\n' '\d'{,a,A,b,c,config,C,d,D,dp,E,es,et,eu,ew,f,fa,fn,fp,ft,fw,F,Fd,Fp,Ft,g,i,l,L,m,n,o,O,p}{,S,+,S+}" $1" \
        '\d'{P,Pi,Pt,Pn,Pin,Ptn,rds,rg,Rp,Rs,s,t,ti,tvms,T,u,v,x,X,y,Ac,Af,Ao,Ap}{,S,+,S+}" $1" '\'{l,l+,z}" $1"
}

describe_objects() {
    printf '%s\n' '\d'{,+}' '{orders,customers,events,events_2024,events_pkey,orders_pkey,orders_id_seq,big_orders} \
        '\d'{,+}' '{cities,stock,address,archive.old_orders,pg_class,pg_stat_activity,'pg_toast.pg_toast_1255'} \
        '\dA'{c,f,o,p}{,+}' btree int*' '\d'{f,f+,o,o+}' * int*'{,' int*',' -'} '\drds ann postgres' \
        '\d'{x,Rp,Rs,F,Fp}'+ '{citext,shop,notes,default} '\s'{f,f+}' '{touch,'touch()'} '\s'{v,v+}' big_orders' '\lo_list'
}

for client in $clients; do (
    PATH=$(dirname "$("$TRAFFIC/../../scripts/find-program.sh" pg_config "$client")"):$PATH
    dumps=('' -s -a '-c -C --if-exists' '-t orders' '-t public.ord* -T *_seq' '-n public -N archive' '-e citext'
        '--column-inserts' '--inserts --rows-per-insert=9 --on-conflict-do-nothing' '-O -x --no-comments'
        '--exclude-table-data=orders -b' '--binary-upgrade -s' '--quote-all-identifiers' '--serializable-deferrable'
        '--enable-row-security --role=postgres --lock-wait-timeout=5000' '--load-via-partition-root' '-Fd -j2 -f dump')
    [ "$client" -lt 17 ] || dumps+=('--table-and-children=events' '--exclude-extension=citext')
    [ "$client" -lt 18 ] || dumps+=(--statistics --statistics-only)
    {
        for pattern in '' orders 'ord*' '*' 'public.*' 'public.ord*' '*.orders'; do describe_everything "$pattern"; done
        describe_objects
    } >describe.psql
    # An older psql lacks some of the commands, and says so.
    psql -Xq -f describe.psql 2>psql.log
    set -f
    rm -rf dump
    for options in "${dumps[@]}"; do pg_dump $options; done
    for options in '' -g -r '-c --if-exists' '--no-role-passwords --exclude-database=template*' '--binary-upgrade -s'; do
        pg_dumpall $options
    done
    vacuums=('' -a -z -Z --analyze-in-stages '-f -t orders' '-F -j2' '-z -t orders(total) -t customers'
        '--min-xid-age=1 --min-mxid-age=1' '--skip-locked --disable-page-skipping --no-truncate -t orders')
    [ "$client" -lt 17 ] || vacuums+=('-n public' '-N archive')
    [ "$client" -lt 18 ] || vacuums+=('-Z --missing-stats-only' '--analyze-in-stages --missing-stats-only')
    for options in "${vacuums[@]}"; do vacuumdb -q $options; done
    for options in '' -s '-t orders' '-i orders_pkey' '-S public' -j2 '-j2 -S public' '-j2 -t orders -t customers' \
        '--concurrently -t orders'; do
        reindexdb -q $options
    done
    for options in '' -a '-d post* -D template*' '-t orders --heapallindexed' '-s public -T cities --parent-check' \
        '-i orders_pkey --rootdescend' '-r public.* -I *_key --no-dependent-toast' '-t orders --no-dependent-indexes' \
        '-S pg_catalog --install-missing --skip=all-frozen --startblock=0 --endblock=0'; do
        pg_amcheck $options
    done
) >/dev/null; done
