"""How fast spans become queryable here, beside MLflow and the floor. Run `make bench`."""
