"""Queries a topic's archives with pyiceberg and DuckDB, and prints the answers as JSON.

Arguments: the catalog's URL, the table, the directory of its Parquet files, and a
time in Unix milliseconds that lies between the arrivals of two archives.
"""

import datetime
import json
import os
import sys

import duckdb
from pyiceberg.catalog import load_catalog
from pyiceberg.expressions import GreaterThanOrEqual

uri, name, directory, between_ms = sys.argv[1:]
between = datetime.datetime.fromtimestamp(int(between_ms) / 1000, datetime.timezone.utc)


def described(rows):
    return sorted(
        "{}/{} at {}: {}={} {}".format(
            row["kafka"]["partition"],
            row["kafka"]["offset"],
            round(row["kafka"]["event_timestamp"].timestamp() * 1000),
            row["key"]["__raw__"],
            row["val"]["__raw__"],
            [(header["key"], header["value"]) for header in row["headers"]],
        )
        for row in rows.to_pylist()
    )


table = load_catalog("penstock", uri=uri).load_table(name)
recent = table.scan(row_filter=GreaterThanOrEqual("kafka.ingest_timestamp", between.isoformat()))
answers = {
    "Table": described(table.scan().to_arrow()),
    "TableFiles": len(list(table.scan().plan_files())),
    "Recent": described(recent.to_arrow()),
    "RecentFiles": len(list(recent.plan_files())),
}

database = duckdb.connect(config={"autoinstall_known_extensions": False})
pattern = os.path.join(directory, "**", "*.parquet")


def select(condition):
    query = f"SELECT * FROM read_parquet('{pattern}', hive_partitioning = true) WHERE {condition}"
    return described(database.execute(query).to_arrow_table())


answers["Pattern"] = select("true")

# A file in a later partition that cannot be read shows whether a query opens it.
spoiled = os.path.join(directory, "year=9999", "month=1", "day=1")
os.makedirs(spoiled)
with open(os.path.join(spoiled, "spoiled.parquet"), "w") as file:
    file.write("not a Parquet file")
answers["Pruned"] = select(f"make_date(year, month, day) BETWEEN DATE '{between.date()}' - 1 AND DATE '{between.date()}' + 1")
try:
    select("true")
except duckdb.Error as error:
    answers["Unpruned"] = str(error)

json.dump(answers, sys.stdout)
