COPY sqlguard.alerts (id, first_seen, last_seen, count, action, cause, kind, score, login_role, effective_role, client_addr, application_name, origin, function, fingerprint, statement, evidence, model, known_statement, is_injection, specimen, shape_version, point, is_replicated) FROM stdin;
1	2027-01-02 11:19:52.19282+00	2027-01-02 11:19:52.19282+00	1	blocked	model	tautology	0.999996542930603	app	app	\N		client	\N	d6cc5774d5266264862fac4324c7dc46	select name from users where id = ? or ? =[true] ?	or ? =[true] ?	e69394c3db4e	\N	\N	select name from users where id = 2 or 1 = 1	2	\N	\N
\.

COPY sqlguard.baselines (login_role, fingerprint, statement, first_seen, specimen, shape_version) FROM stdin;
app	95a409ecf21740cc5317aa1f826d99e6	select name from users where id = ?	2027-01-02 11:19:52.192214+00	select name from users where id = 2	2
\.

COPY sqlguard.exceptions (id, login_role, fingerprint, statement, reason, allowed_by, allowed_at, expires_at, specimen, shape_version) FROM stdin;
1	app	d6cc5774d5266264862fac4324c7dc46	select name from users where id = ? or ? =[true] ?	known	postgres	2027-01-02 11:19:52.215887+00	\N	select name from users where id = 2 or 1 = 1	2
\.

COPY sqlguard.seals (login_role, point, statement, proof, sealed_at) FROM stdin;
\.

SELECT pg_catalog.setval('sqlguard.alerts_id_seq', 1, true);

SELECT pg_catalog.setval('sqlguard.exceptions_id_seq', 1, true);
