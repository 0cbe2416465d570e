"""Prints the name of the database that a URL leads to, by each of Python's clients."""
import asyncio
import sys

import asyncpg
import psycopg
from sqlalchemy import text
from sqlalchemy.ext.asyncio import create_async_engine

QUERY = "select current_database()"


async def main(url):
    with psycopg.connect(url) as conn:
        print("psycopg", conn.execute(QUERY).fetchone()[0])
    conn = await asyncpg.connect(url)
    print("asyncpg", await conn.fetchval(QUERY))
    await conn.close()
    if "sslrootcert" in url:  # SQLAlchemy would pass it to asyncpg as an argument
        return
    engine = create_async_engine(url.replace("postgres://", "postgresql+asyncpg://").replace("sslmode=", "ssl="))
    async with engine.connect() as conn:
        print("sqlalchemy", await conn.scalar(text(QUERY)))
    await engine.dispose()


asyncio.run(main(sys.argv[1]))
