SELECT placed_on, count(*) AS orders, sum(total) AS sales
FROM orders
WHERE status <> 'cancelled'
GROUP BY placed_on
ORDER BY placed_on;
