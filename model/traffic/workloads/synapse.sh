# The Matrix server Synapse, whose SQL is written out in its source: schema, chat and upkeep.
. "$TRAFFIC/setup/synapse.sh"
install_synapse 1.98.0
timeout 50 python -m synapse.app.homeserver -c server.yaml 2>server.log &
curl -s --noproxy '*' --retry 20 --retry-delay 1 --retry-connrefused "http://127.0.0.1:$PORT/health"
api() { curl -gs --noproxy '*' ${token:+-H "Authorization: Bearer $token"} -X "$1" ${3:+-d "$3"} "http://127.0.0.1:$PORT/_matrix/client/v3/$2"; }
field() { python -c "import json, sys; print(json.load(sys.stdin)['$1'])"; }
for user in ann bob; do
    token=
    token=$(api POST register "{\"username\": \"$user\", \"password\": \"recording\", \"auth\": {\"type\": \"m.login.dummy\"}}" | field access_token)
    room=${room:-rooms/$(api POST createRoom '{"name": "Lunch", "preset": "public_chat", "room_alias_name": "lunch"}' | field room_id)}
    api POST "$room/join" '{}'
    since=$(api GET sync | field next_batch)
    event=$(api PUT "$room/send/m.room.message/1" '{"msgtype": "m.text", "body": "pizza today?"}' | field event_id)
    api PUT "$room/send/m.reaction/2" "{\"m.relates_to\": {\"rel_type\": \"m.annotation\", \"event_id\": \"$event\", \"key\": \"y\"}}"
    api POST "$room/receipt/m.read/$event" '{}'
    api POST search '{"search_categories": {"room_events": {"search_term": "pizza"}}}'
    api POST user_directory/search '{"search_term": "an"}'
    api POST publicRooms '{"filter": {"generic_search_term": "lun"}}'
    api POST keys/query '{"device_keys": {"@ann:chat.invalid": []}}'
    for path in "sync?since=$since" "$room/messages?dir=b" "$room/context/$event" "$room/members" devices notifications pushrules/; do
        api GET "$path"
    done
    api PUT "$room/redact/$event/3" '{}'
done >/dev/null
{ api POST "$room/leave" '{}'; api POST "$room/forget" '{}'; api POST logout/all '{}'; } >/dev/null
wait
