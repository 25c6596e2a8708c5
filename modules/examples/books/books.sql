-- The table of mod_books, with 10,000 books to try it on.
CREATE TABLE books (id integer PRIMARY KEY, title text NOT NULL, copies integer NOT NULL);

INSERT INTO books
SELECT id, 'Tom & Zoë''s <b>"Guide"</b> to the Harbour, volume ' || id, id % 7
FROM generate_series(1, 10000) AS id;

ANALYZE books;
