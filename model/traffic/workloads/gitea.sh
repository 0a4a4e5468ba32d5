# Gitea, written in Go with XORM: its schema, then a walk through its API and pages.
conda_forge gitea=1.25.5
. "$TRAFFIC/setup/gitea.sh"
trap 'rm -rf "$site"' EXIT
cp conda/bin/gitea "$site"
cat >>"$site/app.ini" <<INI
[server]
PROTOCOL = http+unix
HTTP_ADDR = $site/web.sock
[service]
ENABLE_BASIC_AUTHENTICATION = true
INI
cd "$site"
"${gitea[@]}" migrate
for user in ann bob; do add_gitea_user $user "$user@$user.invalid"; done
timeout 90 "${gitea[@]}" web &
server=$!
for _ in $(seq 30); do [ -S web.sock ] || sleep 1; done
web() { curl -s -o /dev/null --unix-socket web.sock -H "X-WEBAUTH-USER: $user" "${@:2}" "http://localhost/$1"; }
api() { web "api/v1/$1" -u "$user:recording-only" -H 'Content-Type: application/json' -X "${3:-POST}" -d "$2"; }
user=ann repo=repos/acme/shop
api orgs '{"username": "acme"}'
api orgs/acme/repos '{"name": "shop", "auto_init": true, "issue_labels": "Default", "readme": "Default"}'
api $repo/milestones '{"title": "v1"}'
api $repo/collaborators/bob '{}' PUT
api $repo/releases '{"tag_name": "v1"}'
api $repo/topics/web '{}' PUT
api $repo/contents/notes '{"content": "aGk=", "new_branch": "notes"}'
for user in ann bob; do
    api $repo/issues '{"title": "Save fails", "labels": [1], "milestone": 1, "assignees": ["bob"]}'
    api $repo/issues/1/comments '{"body": "See #2, @ann"}'
    api $repo/issues/1/times '{"time": 60}'
    api user/starred/acme/shop '{}' PUT
    api $repo/forks '{}'
done
api $repo/pulls '{"title": "Notes", "head": "notes", "base": "main"}'
api $repo/issues/2 '{"state": "closed"}' PATCH
for user in ann bob ''; do
    for page in '' issues pulls milestones notifications{,/subscriptions,/watching} explore/{repos,users,organizations}{,?q=sh} \
        'issues?type='{assigned,mentioned,created_by} 'pulls?type='{review_requested,reviewed_by} ann{,?tab=activity,?tab=stars} \
        acme{,/-/packages,/-/projects} org/acme/{dashboard,teams,members} user/settings{,/repos,/security} \
        acme/shop{,/issues/1,/pulls/3,/labels,/milestones,/releases,/branches,/activity,/forks,/actions,/settings} \
        'acme/shop/issues?'{q=save,labels=1,labels=-2,milestone=-1,assignee=2,sort=nearduedate,sort=priority} \
        -/admin{,/users,/repos,/emails,/packages,/notices}; do
        web "$page"
    done
done
user=ann
api $repo '{}' DELETE
api 'admin/users/bob?purge=true' '{}' DELETE
kill $server
wait
for_at_most 30 "${gitea[@]}" doctor check --run check-db-consistency
