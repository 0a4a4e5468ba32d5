COPY sqlguard.alerts (id, first_seen, last_seen, count, action, cause, kind, score, login_role, effective_role, client_addr, application_name, origin, function, fingerprint, statement, evidence, model, known_statement, is_injection, specimen, shape_version, point, is_replicated, failed, rows, relations, point_statement, tags, pid, session_id, server) FROM stdin;
1	2027-01-02 13:45:32.87567+00	2027-01-02 13:45:32.87567+00	1	blocked	model	tautology	1	app	app	\N		client	\N	d6cc5774d5266264862fac4324c7dc46	select name from users where id = ? or ? =[true] ?	or ? =[true] ?	05f8cced0264	\N	\N	select name from users where id = 2 or 1 = 1	2	\N	\N	\N	\N	\N	\N	\N	25475	6b38ff7c.6383	db1:5432
\.

COPY sqlguard.baselines (login_role, fingerprint, statement, first_seen, specimen, shape_version) FROM stdin;
app	95a409ecf21740cc5317aa1f826d99e6	select name from users where id = ?	2027-01-02 13:45:32.873995+00	select name from users where id = 2	2
\.

COPY sqlguard.changes (changed_at, changed_by, subject, action, target, count, before, after, client_addr, application_name, server, id) FROM stdin;
2027-01-02 13:45:32.854671+00	postgres	setting	alter	sqlguard.baseline for role app in database guarded	1	\N	"learn"	\N	psql	db1:5432	0efce4cd-dd40-4624-80b2-ae6647837107
2027-01-02 13:45:32.977198+00	postgres	exceptions	insert	d6cc5774d5266264862fac4324c7dc46 for role app	1	\N	{"id": 1, "reason": "known", "statement": "select name from users where id = ? or ? =[true] ?", "allowed_at": "2027-01-02T13:45:32.973478+00:00", "allowed_by": "postgres", "login_role": "app", "fingerprint": "d6cc5774d5266264862fac4324c7dc46", "shape_version": 2}	\N	psql	db1:5432	ba534f26-a91b-462a-b214-5f1de4260f66
2027-01-02 13:45:33.001943+00	postgres	setting	alter	sqlguard.baseline for role app in database guarded	1	"learn"	"compare"	\N	psql	db1:5432	e0aaba57-fd76-4189-9882-a641b1d6f883
2027-01-02 13:45:32.853933+00	postgres	setting	set	sqlguard.mode	5	"block"	"off"	\N	psql	db1:5432	e1796786-e8af-454d-b53f-59a0757f56bd
\.

COPY sqlguard.exceptions (id, login_role, fingerprint, statement, reason, allowed_by, allowed_at, expires_at, specimen, shape_version) FROM stdin;
1	app	d6cc5774d5266264862fac4324c7dc46	select name from users where id = ? or ? =[true] ?	known	postgres	2027-01-02 13:45:32.973478+00	\N	select name from users where id = 2 or 1 = 1	2
\.

COPY sqlguard.point_reviews (login_role, point, fixed_at, allowed_at, unsealed_at, note) FROM stdin;
\.

COPY sqlguard.seals (login_role, point, statement, proof, sealed_at) FROM stdin;
\.

SELECT pg_catalog.setval('sqlguard.alerts_id_seq', 1, true);

SELECT pg_catalog.setval('sqlguard.exceptions_id_seq', 1, true);
