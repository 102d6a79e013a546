CREATE TABLE orders (
    id bigint PRIMARY KEY,
    customer_id bigint REFERENCES customers (id),
    status text NOT NULL,
    total numeric(12, 2) NOT NULL,
    placed_on date NOT NULL
);
