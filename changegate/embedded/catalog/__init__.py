"""A local catalog on SQLite that speaks DataHub's wire protocol."""
