# The Matrix server Synapse, upgraded half way. It sends batches of statements in one text.
. "$TRAFFIC/setup/synapse.sh"
cat >>server.yaml <<YML
room_list_publication_rules: [{action: allow}]
rc_registration: *unlimited
rc_login: {address: *unlimited, account: *unlimited}
rc_joins: {local: *unlimited}
rc_invites: {per_room: *unlimited, per_user: *unlimited, per_issuer: *unlimited}
YML
for version in 1.80.0 1.98.0; do
    install_synapse $version
    serve python -m synapse.app.homeserver -c server.yaml
    SEED=$version drive synapse
    stop_serving
done
