# Prefect's migrations, up and down, and its scheduling services.
pypi prefect==3.1.10 'sqlalchemy<2.1' 'pydantic<2.11' 'fastapi<0.116' 'click<8.2' importlib_metadata
export PREFECT_HOME=$PWD/home PREFECT_SERVER_ANALYTICS_ENABLED=false
export PREFECT_API_DATABASE_CONNECTION_URL=${URL/postgresql/postgresql+asyncpg}
prefect server database upgrade -y
for_at_most 40 python - <<'PY'
import asyncio
from prefect.server.services import cancellation_cleanup, foreman, late_runs, scheduler
async def main():
    for service in (scheduler.Scheduler, scheduler.RecentDeploymentsScheduler, foreman.Foreman,
                    late_runs.MarkLateRuns, cancellation_cleanup.CancellationCleanup):
        await service(handle_signals=False).run_once()
asyncio.run(main())
PY
for_at_most 40 prefect server database downgrade -y -r base
