# GnuCash: a small firm's books, kept through its Python bindings. Debian has one release.
debian python3-gnucash gnucash libdbd-pgsql libglib2.0-bin
libraries=$LD_LIBRARY_PATH
mkdir -p home
export GNC_DBD_DIR=$libraries/dbd GSETTINGS_BACKEND=memory
export LD_LIBRARY_PATH=$libraries:$libraries/gnucash:$libraries/gnucash/gnucash
export XDG_DATA_DIRS=$PWD/root/usr/share XDG_DATA_HOME=$PWD/home XDG_CONFIG_HOME=$PWD/home
glib-compile-schemas root/usr/share/glib-2.0/schemas
python3 -m venv --without-pip venv
echo "$PWD/root/usr/lib/python3/dist-packages" >venv/lib/python3.11/site-packages/debian.pth
PATH=$PWD/venv/bin:$PATH
unlogged_psql -c "CREATE DATABASE books"
drive gnucash "$libraries/gnucash/gnucash"
