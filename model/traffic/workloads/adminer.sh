# Adminer's pages for browsing, searching and exporting.
. "$TRAFFIC/setup/adminer.sh"
shop_schema
port=$(free_port)
timeout 15 php -d session.save_path="$PWD" -S "127.0.0.1:$port" index.php 2>server.log &
sleep 1
rm -f cookies
web() { curl -gs --noproxy '*' -b cookies -c cookies -o page.html "http://127.0.0.1:$port/?$1" "${@:2}"; }
server=$PGHOST:$PGPORT
web ''
web '' -d "auth[driver]=pgsql&auth[server]=$server&auth[username]=postgres&auth[password]=x&auth[db]="
for page in '' processlist= variables= db=postgres\&ns=public\&{,script=db,schema=,dump=,view=big_orders,trigger=orders\&name=touch} \
    db=postgres\&ns=public\&{table,create,indexes,foreign,select,edit}={orders,customers,cities} \
    db=postgres\&ns=public\&select=customers\&where[0][col]={,name}\&where[0][op]={=,LIKE+%25%25,~,IN,IS+NULL}\&where[0][val]={O%27Neil,7}{,\&order[0]=city\&page=1}; do
    web "pgsql=$server&username=postgres&$page"
done
wait
