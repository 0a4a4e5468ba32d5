# Bacula's director, in C: backups, restores, console listings and pruning. Debian has one release.
debian bacula-director bacula-director-pgsql bacula-sd bacula-fd bacula-console
PATH=$PWD/root/usr/sbin:$PATH LD_LIBRARY_PATH+=:$PWD/root/usr/lib/bacula:$PWD/root/lib/$(uname -m)-linux-gnu
createdb -E SQL_ASCII -T template0 bacula
psql -Xq -d bacula -f root/usr/share/dbconfig-common/data/bacula-director-pgsql/install/pgsql >/dev/null
rm -rf state volumes data restored
mkdir state volumes data
export PORT=$(free_port)
storage=$(free_port) client=$(free_port) folders="WorkingDirectory = $PWD/state; PidDirectory = $PWD/state"
cat >storage.conf <<CONF
Storage { Name = store; SDAddress = 127.0.0.1; SDPort = $storage; $folders }
Director { Name = director; Password = recording }
Messages { Name = log; director = director = all
}
Device { Name = disk; MediaType = File; ArchiveDevice = $PWD/volumes; LabelMedia = yes; RandomAccess = yes; AutomaticMount = yes; RemovableMedia = no }
CONF
cat >client.conf <<CONF
FileDaemon { Name = office; FDAddress = 127.0.0.1; FDPort = $client; $folders }
Director { Name = director; Password = recording }
Messages { Name = log; director = director = all
}
CONF
echo "Director { Name = director; Address = 127.0.0.1; DirPort = $PORT; Password = recording }" >console.conf
cat >director.conf <<CONF
Director { Name = director; DirAddress = 127.0.0.1; DirPort = $PORT; Password = recording; QueryFile = /dev/null; Messages = log; $folders }
Catalog { Name = catalog; DBName = bacula; DBAddress = $PGHOST; DBPort = $PGPORT; DBUser = postgres }
Messages { Name = log; catalog = all
}
Storage { Name = store; Address = 127.0.0.1; SDPort = $storage; Password = recording; Device = disk; MediaType = File }
Client { Name = office; Address = 127.0.0.1; FDPort = $client; Password = recording; Catalog = catalog; FileRetention = 20s; JobRetention = 40s; AutoPrune = yes }
Pool { Name = daily; PoolType = Backup; LabelFormat = daily-; MaximumVolumeJobs = 3; VolumeRetention = 30s; Recycle = yes }
FileSet { Name = files; Include { Options { signature = MD5 }; File = $PWD/data } }
JobDefs { Name = usual; Client = office; FileSet = files; Storage = store; Pool = daily; Messages = log }
Job { Name = nightly; Type = Backup; JobDefs = usual; Accurate = yes }
Job { Name = weekly; Type = Backup; JobDefs = usual }
Job { Name = check; Type = Verify; Level = VolumeToCatalog; VerifyJob = nightly; JobDefs = usual }
Job { Name = restore; Type = Restore; JobDefs = usual; Where = $PWD/restored }
CONF
timeout 200 bacula-sd -f -c "$PWD/storage.conf" &
daemons=$!
timeout 200 bacula-fd -f -c "$PWD/client.conf" &
daemons+=" $!"
serve bacula-dir -f -c "$PWD/director.conf"
drive bacula || status=$?
kill $daemons
exit "${status:-0}"
