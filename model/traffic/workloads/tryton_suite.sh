# The tests of Tryton, an ERP framework: search domains, access rules, history and trees.
pypi trytond==7.4.0 python-sql==1.5.1 psycopg2-binary==2.9.10 pillow 'setuptools<80'
export TRYTOND_DATABASE__URI=${URL%/*}/ DB_NAME=erp
for_at_most 120 python -m unittest trytond.tests.test_{rule,history,union,tree,mptt,modelsql} \
    trytond.tests.test_field_{many2one,one2many,many2many,reference,dict,multiselection,char,text}
