# Configures Synapse to listen on $PORT and to talk to no other server.
export PORT=$(free_port)
cat >server.yaml <<YML
server_name: chat.invalid
report_stats: false
trusted_key_servers: []
federation_domain_whitelist: []
signing_key_path: signing.key
macaroon_secret_key: recording
enable_registration: true
enable_registration_without_verification: true
bcrypt_rounds: 4
rc_message: &unlimited {per_second: 1000, burst_count: 1000}
listeners: [{port: $PORT, bind_addresses: [127.0.0.1], type: http, resources: [{names: [client]}]}]
database: {name: psycopg2, args: {user: postgres, dbname: postgres, host: $PGHOST, port: $PGPORT}}
YML

# Takes the version.
install_synapse() {
    pypi "matrix-synapse==$1" psycopg2-binary==2.9.10 'twisted<24' 'pydantic<2' \
        'prometheus-client<0.21' 'setuptools<80' 'pyopenssl<25' 'attrs<24'
    python -m synapse.app.homeserver -c server.yaml --generate-keys
}
