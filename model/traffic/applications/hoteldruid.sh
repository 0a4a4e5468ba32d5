# HotelDruid: rooms, rates, guests, bookings and their tables. Debian has one release.
php_with hoteldruid
export PORT=$(free_port)
site=$PWD/root/usr/share/hoteldruid
rm -rf data pages && mkdir data pages
echo "<?php define('C_DATI_PATH', '$PWD/data'); define('C_CARTELLA_CREA_MODELLI', '$PWD/pages');
    define('C_GIORNI_NUOVO_ANNO', '9'); define('C_CARTELLA_DOC', '');" >"$site/costanti.php"
sed -i '/SEMPRE_DEFAULTS/s/AUTO/NO/' "$site/includes/costanti.php"
serve_php -d disable_functions=fsockopen,stream_socket_client -t "$site"
drive hoteldruid
