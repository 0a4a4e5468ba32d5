# Tryton with its party, product and stock modules, upgraded half way.
export TRYTOND_DATABASE__URI=${URL%/*}/ TRYTONPASSFILE=$PWD/password
echo recording-only >password
createdb erp
for series in 7.0 7.2; do
    pypi {trytond,proteus,trytond-{party,country,currency,company,product,stock}}==$series.'*' \
        python-sql==1.5.1 psycopg2-binary==2.9.10 'setuptools<80'
    if [ $series = 7.0 ]; then
        trytond-admin -d erp -u stock --activate-dependencies --email ''
    else
        trytond-admin -d erp --all
    fi
    SEED=$series drive tryton
done
