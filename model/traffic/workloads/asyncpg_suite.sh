# asyncpg's tests of codecs, type introspection, cursors, COPY and prepared statements.
sdist asyncpg==0.30.0 cython
pypi asyncpg==0.30.0 pytest==8.3.4 distro
cp -r src/tests .
for_at_most 45 python -m pytest -q --tb=no -k 'not inject' \
    tests/test_{codecs,introspection,cursor,copy,prepare,execute,transaction,cache_invalidation,utils}.py
python - <<'PY'
import asyncio, asyncpg
async def main():
    async with asyncpg.create_pool(min_size=1, max_size=1) as pool, pool.acquire() as connection:
        await connection.add_listener("events", print)
asyncio.run(main())
PY
