"""The database: deliveries, evidence, shop values and the read model."""
