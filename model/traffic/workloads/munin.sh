# Munin's PostgreSQL plugins.
debian munin-plugins-core libdbd-pg-perl
shop_schema
export MUNIN_LIBDIR=$PWD/root/usr/share/munin MUNIN_PLUGSTATE=$PWD
for plugin in "$MUNIN_LIBDIR"/plugins/postgres_*; do
    name=$(basename "$plugin")
    case $name in
    *streaming*) continue ;;
    *_) links="${name}ALL ${name}postgres" ;;
    *) links=$name ;;
    esac
    for link in $links; do
        ln -sf "$plugin" "$link"
        for mode in config suggest ''; do perl "./$link" $mode >/dev/null || true; done
    done
done
