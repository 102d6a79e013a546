"""Create the store."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "approved_files",
        sa.Column("repo", sa.String(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("change_id", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("repo", "digest", "change_id"),
    )
    op.create_table(
        "blob_uses",
        sa.Column("change_id", sa.String(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("prunable", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("change_id", "digest"),
    )
    with op.batch_alter_table("blob_uses", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_blob_uses_digest"), ["digest"], unique=False)

    op.create_table(
        "blobs",
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "changes",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("title", sa.String(), nullable=False),
        sa.Column("change", sa.String(), nullable=False),
        sa.Column("shop", sa.String(), nullable=True),
        sa.Column("repo", sa.String(), nullable=True),
        sa.Column("pull_number", sa.Integer(), nullable=True),
        sa.Column("stage", sa.String(), nullable=False),
        sa.Column("posture", sa.String(), nullable=True),
        sa.Column("severity", sa.String(), nullable=True),
        sa.Column("owners", sa.String(), nullable=False),
        sa.Column("cause", sa.String(), nullable=True),
        sa.Column("opened_at", sa.DateTime(), nullable=False),
        sa.Column("updated_at", sa.DateTime(), nullable=False),
        sa.Column("urgency", sa.Integer(), nullable=False),
        sa.Column("turn", sa.Float(), nullable=False),
        sa.Column("started", sa.Boolean(), nullable=False),
        sa.Column("nudges", sa.Integer(), nullable=False),
        sa.Column("superseded_by", sa.String(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    with op.batch_alter_table("changes", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_changes_nudges"), ["nudges"], unique=False)
        batch_op.create_index("ix_changes_queue", ["urgency", "turn"], unique=False)
        batch_op.create_index(batch_op.f("ix_changes_repo"), ["repo"], unique=False)
        batch_op.create_index(batch_op.f("ix_changes_shop"), ["shop"], unique=False)
        batch_op.create_index(batch_op.f("ix_changes_stage"), ["stage"], unique=False)
        batch_op.create_index(batch_op.f("ix_changes_started"), ["started"], unique=False)
        batch_op.create_index(batch_op.f("ix_changes_updated_at"), ["updated_at"], unique=False)

    op.create_table(
        "deliveries",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("sender", sa.String(), nullable=False),
        sa.Column("topic", sa.String(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("received_at", sa.DateTime(), nullable=False),
        sa.Column("triggered_at", sa.DateTime(), nullable=True),
        sa.Column("done", sa.Boolean(), nullable=False),
        sa.Column("cause", sa.String(), nullable=True),
        sa.Column("retry_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("seq"),
        sa.UniqueConstraint("id"),
    )
    with op.batch_alter_table("deliveries", schema=None) as batch_op:
        batch_op.create_index("ix_deliveries_pending", ["done", "source", "seq"], unique=False)

    op.create_table(
        "leases",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("holder", sa.String(), nullable=False),
        sa.Column("until", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "notices",
        sa.Column("change_id", sa.String(), nullable=False),
        sa.Column("phase", sa.String(), nullable=False),
        sa.Column("occasion", sa.String(), nullable=False),
        sa.Column("recipient", sa.String(), nullable=False),
        sa.Column("sent_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("change_id", "phase", "occasion", "recipient"),
    )
    op.create_table(
        "pushes",
        sa.Column("change_id", sa.String(), nullable=False),
        sa.Column("repo", sa.String(), nullable=False),
        sa.Column("proposal", sa.String(), nullable=False),
        sa.Column("plan", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("change_id", "repo"),
    )
    with op.batch_alter_table("pushes", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_pushes_repo"), ["repo"], unique=False)

    op.create_table(
        "runs",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("run_id", sa.String(), nullable=False),
        sa.Column("change_id", sa.String(), nullable=False),
        sa.Column("history", sa.String(), nullable=True),
        sa.PrimaryKeyConstraint("seq"),
        sa.UniqueConstraint("run_id"),
    )
    with op.batch_alter_table("runs", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_runs_change_id"), ["change_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_runs_history"), ["history"], unique=False)

    op.create_table(
        "shop_installs",
        sa.Column("shop", sa.String(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("shop", "state"),
    )
    op.create_table(
        "shop_items",
        sa.Column("shop", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("sku", sa.String(), nullable=True),
        sa.Column("handle", sa.String(), nullable=True),
        sa.Column("product_id", sa.String(), nullable=True),
        sa.Column("inventory_item_id", sa.String(), nullable=True),
        sa.Column("fact", sa.String(), nullable=False),
        sa.Column("quantity", sa.String(), nullable=True),
        sa.Column("updated", sa.Float(), nullable=True),
        sa.Column("triggered", sa.Float(), nullable=True),
        sa.PrimaryKeyConstraint("shop", "key"),
    )
    with op.batch_alter_table("shop_items", schema=None) as batch_op:
        batch_op.create_index("ix_shop_items_handle", ["shop", "handle"], unique=False)
        batch_op.create_index("ix_shop_items_id", ["shop", "id"], unique=False)
        batch_op.create_index("ix_shop_items_inventory_item_id", ["shop", "inventory_item_id"], unique=False)
        batch_op.create_index("ix_shop_items_product_id", ["shop", "product_id"], unique=False)
        batch_op.create_index("ix_shop_items_sku", ["shop", "sku"], unique=False)

    op.create_table(
        "shop_lookups",
        sa.Column("shop", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("wanted_at", sa.DateTime(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.Column("cause", sa.String(), nullable=True),
        sa.PrimaryKeyConstraint("shop", "kind", "id"),
    )
    op.create_table(
        "shop_owned",
        sa.Column("shop", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("aspect", sa.String(), nullable=False),
        sa.Column("before", sa.String(), nullable=True),
        sa.Column("gaps", sa.String(), nullable=False),
        sa.Column("version", sa.String(), nullable=True),
        sa.Column("change_id", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("shop", "key", "aspect"),
    )
    with op.batch_alter_table("shop_owned", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_shop_owned_change_id"), ["change_id"], unique=False)

    op.create_table(
        "shop_pending",
        sa.Column("shop", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("aspect", sa.String(), nullable=False),
        sa.Column("before", sa.String(), nullable=True),
        sa.Column("gaps", sa.String(), nullable=False),
        sa.Column("version", sa.String(), nullable=True),
        sa.Column("since", sa.DateTime(), nullable=False),
        sa.Column("latest", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("shop", "key", "aspect"),
    )
    op.create_table(
        "shop_products",
        sa.Column("shop", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("updated", sa.Float(), nullable=True),
        sa.Column("triggered", sa.Float(), nullable=True),
        sa.PrimaryKeyConstraint("shop", "key"),
    )
    op.create_table(
        "shop_reviews",
        sa.Column("shop", sa.String(), nullable=False),
        sa.Column("change_id", sa.String(), nullable=False),
        sa.Column("cause", sa.String(), nullable=False),
        sa.Column("unfetched", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("shop", "change_id"),
    )
    with op.batch_alter_table("shop_reviews", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_shop_reviews_cause"), ["cause"], unique=False)

    op.create_table(
        "shop_stocks",
        sa.Column("shop", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("stock", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("shop", "key"),
    )
    op.create_table(
        "shop_takeovers",
        sa.Column("shop", sa.String(), nullable=False),
        sa.Column("older", sa.String(), nullable=False),
        sa.Column("newer", sa.String(), nullable=False),
        sa.Column("items", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("shop", "older", "newer"),
    )
    with op.batch_alter_table("shop_takeovers", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_shop_takeovers_older"), ["older"], unique=False)

    op.create_table(
        "shop_tokens",
        sa.Column("shop", sa.String(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=True),
        sa.Column("renewing_until", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("shop"),
    )
    op.create_table(
        "shops",
        sa.Column("shop", sa.String(), nullable=False),
        sa.Column("baseline", sa.String(), nullable=True),
        sa.Column("currency", sa.String(), nullable=True),
        sa.PrimaryKeyConstraint("shop"),
    )
    op.create_table(
        "sign_in_passes",
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("user", sa.String(), nullable=True),
        sa.Column("seal", sa.String(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    with op.batch_alter_table("sign_in_passes", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_sign_in_passes_expires_at"), ["expires_at"], unique=False)

    op.create_table(
        "transitions",
        sa.Column("change_id", sa.String(), nullable=False),
        sa.Column("seq", sa.Integer(), nullable=False),
        sa.Column("body", sa.String(), nullable=False),
        sa.Column("nonce", sa.String(), nullable=True),
        sa.Column("hash", sa.String(), nullable=False),
        sa.Column("signature", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("change_id", "seq"),
    )
