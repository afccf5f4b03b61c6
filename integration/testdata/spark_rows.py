"""For spark.Script, with TABLE...: the rows of each, as JSON, or why Spark cannot read it."""

from pyspark.sql import functions, types

spark, args, rows = (globals()[name] for name in ("spark", "args", "rows"))


def printable(column, kind):
    """Spark prints a map's key that is an array as the address of an object."""
    if isinstance(kind, types.MapType) and isinstance(kind.keyType, types.ArrayType):
        return functions.transform_keys(column, lambda key, _: functions.to_json(key))
    if isinstance(kind, types.StructType) and "map<array" in kind.simpleString():
        fields = (printable(column[field.name], field.dataType).alias(field.name) for field in kind)
        return functions.when(column.isNotNull(), functions.struct(*fields))
    return column


def read(table):
    try:
        frame = spark.read.format("delta").load(table)
        return {
            "rows": rows(
                frame.select([printable(frame[f"`{f.name}`"], f.dataType).alias(f.name) for f in frame.schema])
            )
        }
    except Exception as error:
        return {"error": str(error)[:1500]}


result = [read(table) for table in args]
