# A person who edits queries step by step in psql. A model wrote the queries and the edits.
company_schema
drive psql_editing
